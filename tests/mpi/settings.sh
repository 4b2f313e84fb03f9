# Defines `ranks N COMMAND...`, which runs a job on this machine alone, as any user and on however few cores.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_plm=isolated
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_odls_base_sigkill_timeout=0
# Open MPI keeps memory to the end, which a leak check would blame on the program.
export ASAN_OPTIONS=detect_leaks=0
ranks() { TENON_THREADS=1 mpirun --oversubscribe --bind-to none --timeout 300 -n "$@" </dev/null; }
