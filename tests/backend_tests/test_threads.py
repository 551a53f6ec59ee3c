import time

import pytest
import torch

from backend.threads import map_in_threads


def test_results_keep_their_order_and_calls_may_nest():
    thread_count = torch.get_num_threads()
    sums = map_in_threads(lambda count: sum(map_in_threads(abs, range(count))), range(6))
    assert sums == [0, 0, 1, 3, 6, 10] and torch.get_num_threads() == thread_count


def test_error_in_report_cancels_the_pending_items():
    started = []

    def raise_error(count):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        map_in_threads(lambda item: (started.append(item), time.sleep(0.01)), range(2000), raise_error)
    assert len(started) < 2000
