# SS_CUDA
# Decides whether the GPU backend is built, and words that in ss_cuda_summary.
AC_DEFUN([SS_CUDA], [
    ss_cuda_summary=no
    AM_CONDITIONAL([CUDA], [false])
])
