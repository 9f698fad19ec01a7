import threadpoolctl

from structpred.threads import serial_blas, serial_loaded_blas


def blas_threads():
    libraries = threadpoolctl.threadpool_info()
    return {library["num_threads"] for library in libraries if library["user_api"] == "blas"}


def test_blas_is_serial_until_its_last_holder_leaves():
    with serial_blas():
        pass  # loads SciPy's BLAS, so that the limit below covers it
    with threadpoolctl.threadpool_limits(2, "blas"):
        with serial_loaded_blas():
            with serial_blas():
                assert blas_threads() == {1}
            assert blas_threads() == {1}
        assert blas_threads() == {2}
