"""Every kernel, with the type of its job. Each instruction set's module fills in one `Kernels`."""

from libc.stdint cimport int64_t

from kmeans_fast.kernels.assign.jobs cimport *
from kmeans_fast.kernels.distance.jobs cimport *
from kmeans_fast.kernels.rows.jobs cimport *
from kmeans_fast.kernels.search.jobs cimport *
from kmeans_fast.kernels.sparse.jobs cimport *
from kmeans_fast.kernels.update.jobs cimport *
from kmeans_fast.kernels.task cimport Task


cdef struct Kernels:
    # A kernel does one task of a job. It returns a count, which the runner sums over the tasks.
    int64_t (*read_stripe)(ReadJob*, Task*) noexcept nogil
    int64_t (*pack_stripe)(ReadJob*, Task*) noexcept nogil
    int64_t (*find_blanks)(ReadJob*, Task*) noexcept nogil
    int64_t (*survey)(ReadJob*, Task*) noexcept nogil
    int64_t (*exact_scan)(DistanceJob*, Task*) noexcept nogil
    int64_t (*own_costs)(DistanceJob*, Task*) noexcept nogil
    int64_t (*all_costs)(DistanceJob*, Task*) noexcept nogil
    int64_t (*costs_of_few)(DistanceJob*, Task*) noexcept nogil
    int64_t (*largest_move)(ShiftJob*, Task*) noexcept nogil
    int64_t (*rank_costs)(RankJob*, Task*) noexcept nogil
    int64_t (*rank_exactly)(RankJob*, Task*) noexcept nogil
    int64_t (*pair_stripe)(PairsJob*, Task*) noexcept nogil
    int64_t (*pair_parts)(PairsJob*, Task*) noexcept nogil
    int64_t (*find_origin)(FrameJob*, Task*) noexcept nogil
    int64_t (*pack_floats)(FloatScan*, Task*) noexcept nogil
    int64_t (*survey_neighbourhoods)(FloatScan*, Task*) noexcept nogil
    int64_t (*probe_neighbours)(FloatScan*, Task*) noexcept nogil
    int64_t (*float_scan)(FloatScan*, Task*) noexcept nogil
    int64_t (*rank_shortlists)(ShortlistJob*, Task*) noexcept nogil
    int64_t (*pack_bytes)(ByteScan*, Task*) noexcept nogil
    int64_t (*byte_scan)(ByteScan*, Task*) noexcept nogil
    int64_t (*choose_cheapest)(PriceJob*, Task*) noexcept nogil
    int64_t (*listed_costs)(PriceJob*, Task*) noexcept nogil
    int64_t (*relax)(RelaxJob*, Task*) noexcept nogil
    int64_t (*tally_rows)(TallyJob*, Task*) noexcept nogil
    int64_t (*merge_accounts)(MergeJob*, Task*) noexcept nogil
    int64_t (*move_to_means)(MeansJob*, Task*) noexcept nogil
    int64_t (*find_medians)(MedianJob*, Task*) noexcept nogil
    int64_t (*prepare_trials)(SeedJob*, Task*) noexcept nogil
    int64_t (*weigh_trials)(SeedJob*, Task*) noexcept nogil
    int64_t (*admit_seed)(SeedJob*, Task*) noexcept nogil
    int64_t (*turn_axes)(AxesJob*, Task*) noexcept nogil
    int64_t (*search_swaps)(SwapSearch*, Task*) noexcept nogil
    int64_t (*outline_centers)(Outlined*, Task*) noexcept nogil
    int64_t (*sparse_costs)(SparseJob*, Task*) noexcept nogil
    int64_t (*sparse_moves)(SparseMeansJob*, Task*) noexcept nogil
    int64_t (*read_sparse)(SparseJob*, Task*) noexcept nogil
    int64_t (*sparse_survey)(SparseJob*, Task*) noexcept nogil
    int64_t (*fill_columns)(SparseJob*, Task*) noexcept nogil
    int64_t (*costs_by_columns)(SparseJob*, Task*) noexcept nogil
    int64_t (*fill_panel)(SparseJob*, Task*) noexcept nogil
    int64_t (*size_panel)(SparseJob*, Task*) noexcept nogil
    int64_t (*sparse_labels)(SparseJob*, Task*) noexcept nogil
    int64_t (*sparse_capped_costs)(SparseJob*, Task*) noexcept nogil
    int64_t (*mark_postings)(PostJob*, Task*) noexcept nogil
    int64_t (*post_sparse_rows)(PostJob*, Task*) noexcept nogil
    int64_t (*join_sums)(JoinJob*, Task*) noexcept nogil
    int64_t (*move_to_sparse_means)(SparseMeansJob*, Task*) noexcept nogil

# `run` takes a kernel and a job only if they have the same one of these types.
ctypedef fused Job:
    ReadJob
    DistanceJob
    ShiftJob
    RankJob
    PairsJob
    FrameJob
    FloatScan
    ShortlistJob
    ByteScan
    PriceJob
    RelaxJob
    TallyJob
    MergeJob
    MeansJob
    MedianJob
    SeedJob
    AxesJob
    SwapSearch
    Outlined
    SparseJob
    SparseMeansJob
    PostJob
    JoinJob
