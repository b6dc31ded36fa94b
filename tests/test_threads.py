import threading

from threadpoolctl import threadpool_info, threadpool_limits

from skinsim.core.threads import one_thread


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_blas_is_restored_when_the_first_thread_to_come_is_not_the_last_to_leave():
    entered, may_leave = threading.Event(), threading.Event()

    def second():
        with one_thread():
            entered.set()
            may_leave.wait(20)

    with threadpool_limits(2, "blas"):
        thread = threading.Thread(target=second)
        with one_thread():
            thread.start()
            entered.wait(20)
        meanwhile = blas_threads()
        may_leave.set()
        thread.join()
        assert 1 in meanwhile
        assert blas_threads() == {2}
