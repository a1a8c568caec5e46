# shellcheck shell=sh
# Sourced before any test: Open MPI on one machine, over shared memory and loopback only, with more
# ranks than cores, as any user, quick to start and quiet when a rank exits with a failure.
export OMPI_MCA_btl=self,vader OMPI_MCA_pml=ob1 OMPI_MCA_osc=sm OMPI_MCA_plm=isolated
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo PMIX_MCA_ptl_tcp_if_include=lo
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_ess_singleton_isolated=1
export OMPI_MCA_orte_execute_quiet=1 OMPI_MCA_odls_base_sigkill_timeout=0
# hwloc's pci plugin only adds names, and loses libpciaccess's memory when it is unloaded.
export HWLOC_COMPONENTS=-gl,-opencl,-pci

# A sanitizer's report must not pass for one of shardsim's own exit codes. ASan guesses the size of a
# loaded module's thread-local storage from its address, and a wrong guess crashes the leak check.
export ASAN_OPTIONS=exitcode=99:intercept_tls_get_addr=0
export UBSAN_OPTIONS=exitcode=99:print_stacktrace=1
export LSAN_OPTIONS="suppressions='${SHARDSIM_SOURCE_DIR:-$PWD}/tests/lsan.supp':print_suppressions=0"
export PYTHONDONTWRITEBYTECODE=1
