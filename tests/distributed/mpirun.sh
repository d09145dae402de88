#!/usr/bin/env bash
# usage: mpirun.sh RANKS COMMAND...
# Runs a job on this host's loopback and shared memory alone, as root if need be, and on fewer cores than ranks.
# With 0 ranks, it runs the command without mpirun.
set -euo pipefail

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
export OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=sm
export OMPI_MCA_btl_vader_single_copy_mechanism=none # Containers may forbid the others.

ranks=$1
shift
((ranks > 0)) || exec "$@"
exec mpirun -np "$ranks" --timeout 300 "$@"
