/* Sequential MUMPS as its own users call it, for plain_libraries.py. */

#include <stdlib.h>

#ifdef COMPLEX
#include <zmumps_c.h>
typedef ZMUMPS_STRUC_C Instance;
#define call zmumps_c
#else
#include <dmumps_c.h>
typedef DMUMPS_STRUC_C Instance;
#define call dmumps_c
#endif

int run(Instance* mumps, int job, void* rhs) {
    mumps->job = job;
    mumps->rhs = rhs;
    call(mumps);
    /* Delayed pivots need more room. */
    if (job != 2 || (mumps->infog[0] != -8 && mumps->infog[0] != -9)) return mumps->infog[0];
    mumps->icntl[13] = 2 * mumps->icntl[13] + 100;
    return run(mumps, job, rhs);
}

Instance* start(int symmetry, int ordering, int order, int entries, int* rows, int* columns,
                void* values, int* places) {
    Instance* mumps = calloc(1, sizeof(Instance));
    mumps->sym = symmetry;
    mumps->par = 1;
    mumps->comm_fortran = -987654;
    run(mumps, -1, NULL);
    for (int k = 0; k < 4; ++k) mumps->icntl[k] = 0;
    mumps->icntl[6] = ordering;
    mumps->n = order;
    mumps->nnz = entries;
    mumps->irn = rows;
    mumps->jcn = columns;
    mumps->a = values;
    mumps->perm_in = places;
    return mumps;
}

double factor_entries(const Instance* mumps) {
    return mumps->infog[28] < 0 ? -1e6 * mumps->infog[28] : mumps->infog[28];
}
