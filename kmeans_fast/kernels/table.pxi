"""All the kernels, gathered into one module that is compiled once for each instruction set.

The files below are pasted in, so each may call any other and use whatever is cimported here. Each names the
files that it uses in a "Needs:" comment, which a test checks. The runner gets the kernels from KERNELS.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, NAN, copysign, fabs, fma, frexp, ldexp, rint, sqrt, sqrtf
from libc.stdint cimport *
from libc.string cimport memcpy, memset

from kmeans_fast.kernels.distance.norms cimport *
from kmeans_fast.kernels.simd.vector cimport *
from kmeans_fast.kernels.table cimport *
from kmeans_fast.kernels.task cimport *


cdef double MAX_VALUE = 1e150  # Larger values are out of range, since their squares could overflow.

NAME = __name__.rpartition(".")[2]
VECTOR_LANES = LANES
HAS_BYTE_DOT = CENTER_LEVELS > 0

include "rows/prefetch.pxi"
include "rows/numbers.pxi"
include "rows/read.pxi"
include "rows/gather.pxi"
include "rows/extremes.pxi"
include "distance/norms.pxi"
include "distance/canonical.pxi"
include "distance/costs.pxi"
include "distance/ranking.pxi"
include "distance/silhouette.pxi"
include "assign/binary_search.pxi"
include "assign/centering.pxi"
include "assign/pair_codes.pxi"
include "assign/checks.pxi"
include "assign/float_filter.pxi"
include "assign/difference_filter.pxi"
include "assign/phillips.pxi"
include "assign/hamerly.pxi"
include "assign/float_scan.pxi"
include "assign/shortlist.pxi"
include "assign/byte_filter.pxi"
include "assign/byte_dots.pxi"
include "assign/float_recheck.pxi"
include "assign/components.pxi"
include "assign/heads.pxi"
include "assign/candidates.pxi"
include "assign/elkan.pxi"
include "assign/yinyang.pxi"
include "assign/byte_scan.pxi"
include "assign/queries.pxi"
include "assign/prices.pxi"
include "assign/dijkstra.pxi"
include "update/sums.pxi"
include "update/means.pxi"
include "update/medians.pxi"
include "search/draws.pxi"
include "search/plus_plus.pxi"
include "search/power_iteration.pxi"
include "search/hartigan.pxi"
include "search/random_swap.pxi"
include "sparse/canonical.pxi"
include "sparse/by_columns.pxi"
include "sparse/int16_filter.pxi"
include "sparse/sums.pxi"

cdef Kernels kernels = Kernels(
    read_stripe=read_stripe, gather_rows=gather_rows, find_zero_rows=find_zero_rows,
    find_extremes=find_extremes, exact_scan=exact_scan, search_sorted=search_sorted, own_costs=own_costs,
    all_costs=all_costs, costs_of_few=costs_of_few, largest_move=largest_move, rank_costs=rank_costs,
    rank_exactly=rank_exactly, pair_stripe=pair_stripe, pair_parts=pair_parts, find_origin=find_origin,
    pack_floats=pack_floats, bound_neighborhoods=bound_neighborhoods, probe_neighbors=probe_neighbors,
    float_scan=float_scan, rank_shortlists=rank_shortlists, pack_bytes=pack_bytes, byte_scan=byte_scan,
    pack_index=pack_index, sketch_components=sketch_components, pack_components=pack_components,
    pack_heads=pack_heads, answer_queries=answer_queries, choose_cheapest=choose_cheapest,
    listed_costs=listed_costs, relax=relax, sum_rows=sum_rows, merge_sums=merge_sums, decay_sums=decay_sums,
    move_to_means=move_to_means, find_medians=find_medians, draw_strata=draw_strata,
    draw_by_chance=draw_by_chance, prepare_trials=prepare_trials, score_trials=score_trials,
    add_seeds=add_seeds, power_iterate=power_iterate, search_swaps=search_swaps,
    describe_centers=describe_centers, sparse_costs=sparse_costs, sparse_moves=sparse_moves,
    read_sparse=read_sparse, sparse_extremes=sparse_extremes, fill_columns=fill_columns,
    costs_by_columns=costs_by_columns, fill_panel=fill_panel, size_panel=size_panel,
    sparse_labels=sparse_labels, sparse_capped_costs=sparse_capped_costs, mark_postings=mark_postings,
    sum_sparse_rows=sum_sparse_rows, join_sums=join_sums, move_to_sparse_means=move_to_sparse_means,
)
KERNELS = PyCapsule_New(&kernels, NULL, NULL)
