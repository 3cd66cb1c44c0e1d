"""The list of all kernels, each with the type of its job.

A kernel does one task of a job (see task.pxd). It returns a count, which is 0 if it has no return statement,
and the runner adds up the counts of all tasks. table.pxi fills in one `Kernels` for each instruction set.
"""

from libc.stdint cimport int64_t

from kmeans_fast.kernels.assign.jobs cimport *
from kmeans_fast.kernels.distance.jobs cimport *
from kmeans_fast.kernels.rows.jobs cimport *
from kmeans_fast.kernels.search.jobs cimport *
from kmeans_fast.kernels.sparse.jobs cimport *
from kmeans_fast.kernels.task cimport Task
from kmeans_fast.kernels.update.jobs cimport *


cdef struct Kernels:
    int64_t (*read_stripe)(ReadJob*, Task*) noexcept nogil
    int64_t (*gather_rows)(GatherJob*, Task*) noexcept nogil
    int64_t (*find_zero_rows)(ReadJob*, Task*) noexcept nogil
    int64_t (*find_extremes)(ReadJob*, Task*) noexcept nogil
    int64_t (*exact_scan)(DistanceJob*, Task*) noexcept nogil
    int64_t (*search_sorted)(SortedJob*, Task*) noexcept nogil
    int64_t (*own_costs)(DistanceJob*, Task*) noexcept nogil
    int64_t (*all_costs)(DistanceJob*, Task*) noexcept nogil
    int64_t (*costs_of_few)(DistanceJob*, Task*) noexcept nogil
    int64_t (*largest_move)(ShiftJob*, Task*) noexcept nogil
    int64_t (*rank_costs)(RankJob*, Task*) noexcept nogil
    int64_t (*rank_exactly)(RankJob*, Task*) noexcept nogil
    int64_t (*pair_stripe)(PairsJob*, Task*) noexcept nogil
    int64_t (*pair_parts)(PairsJob*, Task*) noexcept nogil
    int64_t (*find_origin)(OriginJob*, Task*) noexcept nogil
    int64_t (*pack_floats)(FloatScan*, Task*) noexcept nogil
    int64_t (*bound_neighborhoods)(FloatScan*, Task*) noexcept nogil
    int64_t (*probe_neighbors)(FloatScan*, Task*) noexcept nogil
    int64_t (*float_scan)(FloatScan*, Task*) noexcept nogil
    int64_t (*rank_shortlists)(ShortlistJob*, Task*) noexcept nogil
    int64_t (*pack_bytes)(ByteScan*, Task*) noexcept nogil
    int64_t (*byte_scan)(ByteScan*, Task*) noexcept nogil
    int64_t (*pack_index)(ByteIndex*, Task*) noexcept nogil
    int64_t (*sketch_components)(Components*, Task*) noexcept nogil
    int64_t (*pack_components)(Components*, Task*) noexcept nogil
    int64_t (*pack_heads)(Components*, Task*) noexcept nogil
    int64_t (*answer_queries)(QueryJob*, Task*) noexcept nogil
    int64_t (*choose_cheapest)(PriceJob*, Task*) noexcept nogil
    int64_t (*listed_costs)(PriceJob*, Task*) noexcept nogil
    int64_t (*relax)(RelaxJob*, Task*) noexcept nogil
    int64_t (*sum_rows)(SumJob*, Task*) noexcept nogil
    int64_t (*merge_sums)(MergeJob*, Task*) noexcept nogil
    int64_t (*decay_sums)(DecayJob*, Task*) noexcept nogil
    int64_t (*move_to_means)(MeansJob*, Task*) noexcept nogil
    int64_t (*find_medians)(MedianJob*, Task*) noexcept nogil
    int64_t (*draw_strata)(StrataJob*, Task*) noexcept nogil
    int64_t (*draw_by_chance)(ChanceJob*, Task*) noexcept nogil
    int64_t (*prepare_trials)(SeedJob*, Task*) noexcept nogil
    int64_t (*score_trials)(SeedJob*, Task*) noexcept nogil
    int64_t (*add_seeds)(SeedJob*, Task*) noexcept nogil
    int64_t (*power_iterate)(AxesJob*, Task*) noexcept nogil
    int64_t (*search_swaps)(SwapSearch*, Task*) noexcept nogil
    int64_t (*describe_centers)(SparseCenters*, Task*) noexcept nogil
    int64_t (*sparse_costs)(SparseJob*, Task*) noexcept nogil
    int64_t (*sparse_moves)(SparseMeansJob*, Task*) noexcept nogil
    int64_t (*read_sparse)(SparseJob*, Task*) noexcept nogil
    int64_t (*sparse_extremes)(SparseJob*, Task*) noexcept nogil
    int64_t (*fill_columns)(SparseJob*, Task*) noexcept nogil
    int64_t (*costs_by_columns)(SparseJob*, Task*) noexcept nogil
    int64_t (*fill_panel)(SparseJob*, Task*) noexcept nogil
    int64_t (*size_panel)(SparseJob*, Task*) noexcept nogil
    int64_t (*sparse_labels)(SparseJob*, Task*) noexcept nogil
    int64_t (*sparse_capped_costs)(SparseJob*, Task*) noexcept nogil
    int64_t (*mark_postings)(SparseSumJob*, Task*) noexcept nogil
    int64_t (*sum_sparse_rows)(SparseSumJob*, Task*) noexcept nogil
    int64_t (*join_sums)(JoinJob*, Task*) noexcept nogil
    int64_t (*move_to_sparse_means)(SparseMeansJob*, Task*) noexcept nogil

# `run` is generic over these types, so that giving a kernel the wrong job fails to compile.
ctypedef fused Job:
    ReadJob
    GatherJob
    SortedJob
    DistanceJob
    ShiftJob
    RankJob
    PairsJob
    OriginJob
    FloatScan
    ShortlistJob
    ByteScan
    ByteIndex
    Components
    QueryJob
    PriceJob
    RelaxJob
    SumJob
    MergeJob
    DecayJob
    MeansJob
    MedianJob
    StrataJob
    ChanceJob
    SeedJob
    AxesJob
    SwapSearch
    SparseCenters
    SparseJob
    SparseMeansJob
    SparseSumJob
    JoinJob
