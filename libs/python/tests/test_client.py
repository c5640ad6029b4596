"""These tests need a real Berth, which tests/python/client.test.ts starts for them.

It has one GPU, on a node that is this machine, and `context.json` in BERTH_HOME leads to it over TLS.
"""

import json
import os
import signal
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path
from unittest import mock

import berth

CONTEXT = json.loads((Path(os.environ["BERTH_HOME"]) / "context.json").read_text())
SMALL = {"resources": {"cpu": 0.05}}
PATIENCE_SECONDS = 60


class WithClient(unittest.TestCase):
    def setUp(self):
        self.client = berth.connect()
        self.addCleanup(self.client.close)

    def refusal_of(self, call, *args, **fields):
        with self.assertRaises(berth.BerthError) as caught:
            call(*args, **fields)
        return caught.exception

    def wait_until(self, condition):
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            self.assertLess(time.monotonic(), give_up_at)
            time.sleep(0.05)


class Holding(WithClient):
    def test_a_gpu_is_held_past_three_leases_and_its_eviction_is_learned_of(self):
        granted = []
        waiter = threading.Thread(target=lambda: granted.append(self.client.reserve(gpu=1, priority=5, wait="1m")))
        with self.client.hold(gpu={"vram": "20GiB"}, ttl="4s", preemptible=True, here=True) as lease:
            self.assertEqual(lease.env["CUDA_VISIBLE_DEVICES"], "0")
            self.assertFalse(lease.lost.wait(3 * 4 + 1))
            self.assertEqual(self.client.show(lease.id)["state"], "active")
            waiter.start()
            self.assertTrue(lease.lost.wait(PATIENCE_SECONDS))
            self.assertEqual((lease.error.code, lease.reservation["cause"]), ("ended", "priority"))
        waiter.join()
        self.assertEqual(lease.reservation["reason"], "preempted")
        self.assertEqual(self.client.release(granted[0]["id"])["reason"], "released")

    def test_a_holder_gives_up_before_its_lease_ends_while_renewals_hang(self):
        with self.client.hold(**SMALL, ttl="3s") as lease:
            os.kill(CONTEXT["pids"]["redis"], signal.SIGSTOP)
            try:
                self.assertTrue(lease.lost.wait(PATIENCE_SECONDS))
            finally:
                os.kill(CONTEXT["pids"]["redis"], signal.SIGCONT)
            self.assertIn("could not be renewed", str(lease.error))

    def test_the_end_of_a_duration_is_a_loss(self):
        with self.client.hold(**SMALL, duration="3s") as lease:
            self.assertTrue(lease.lost.wait(PATIENCE_SECONDS))
            self.assertEqual(lease.error.code, "ended")

    def test_closing_the_client_releases(self):
        with berth.connect() as other:
            lease = other.hold(resources={"ports": 1})
            self.assertEqual(lease.env["BERTH_PORT"], str(lease.members[0]["ports"][0]))
        self.assertEqual(self.client.show(lease.id)["reason"], "released")

    def test_a_refusal_has_its_code_and_reasons(self):
        never = self.refusal_of(self.client.reserve, gpu=2)
        self.assertEqual((never.code, never.details["reasons"][0]["reason"]), ("unsatisfiable", "gpu"))
        self.assertEqual(self.refusal_of(self.client.reserve, gpus=1).details["path"], "gpus")
        self.assertEqual(self.refusal_of(self.client.show, "a/../b?c").code, "not_found")
        with self.client.hold(gpu=1):
            self.assertFalse(self.client.explain(gpu=1)["fits"])
            self.assertEqual(self.refusal_of(self.client.hold, gpu=1, wait="1s").code, "no_capacity")

    def test_an_interrupted_wait_leaves_the_queue(self):
        def interrupt():
            self.wait_until(lambda: self.client.reservations(state="queued"))
            self.wait_until(is_waiting.is_set)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        def poll(*args):
            is_waiting.set()
            return real_poll(*args)

        is_waiting = threading.Event()
        real_poll = self.client._poll
        with self.client.hold(gpu=1), mock.patch.object(self.client, "_poll", poll):
            threading.Thread(target=interrupt).start()
            self.assertRaises(KeyboardInterrupt, self.client.hold, gpu=1, wait="10m")
            self.assertEqual(self.client.reservations(state="queued"), [])

    def test_a_request_whose_answer_is_lost_is_granted_once(self):
        real_call = self.client._http.call_once
        answers = []

        def lose_first_answer(*args):
            answers.append(real_call(*args))
            if len(answers) == 1:
                raise berth.BerthError("unavailable", "The connection broke.")
            return answers[-1]

        with mock.patch.object(self.client._http, "call_once", lose_first_answer):
            granted = self.client.reserve(**SMALL)
        self.assertEqual([answer["id"] for answer in answers], [granted["id"]] * 2)
        self.client.release(granted["id"])

    def test_a_booking_comes_back_at_once(self):
        booking = self.client.reserve(**SMALL, start="+2h", duration="1:30:00")
        self.assertEqual(booking["state"], "queued")
        self.assertGreater(self.client.extend(booking["id"], "30min")["booking"]["end"], booking["booking"]["end"])
        self.client.release(booking["id"])


class Jobs(WithClient):
    def test_a_sweep_is_submitted_and_waited_for(self):
        items = ["0.1", "a b; 'é'", "fail"]
        script = "import sys; sys.stdout.buffer.write(sys.argv[1].encode()); sys.exit(sys.argv[1] == 'fail')"
        command = [sys.executable, "-X", "utf8", "-c", script, "{item}"]
        self.client.jobs.submit(name="sweep", command=command, each=iter(items), max_parallel=2, **SMALL)
        job = self.client.jobs.wait("sweep")
        self.assertEqual((job["state"], job["counts"]["completed"], job["maxParallel"]), ("failed", 2, 2))
        self.assertEqual([self.client.jobs.output("sweep", index).decode() for index in range(3)], items)
        self.assertEqual([task["item"] for task in self.client.jobs.tasks("sweep", state="failed")], ["fail"])
        self.assertEqual(self.client.jobs.retry("sweep")["counts"]["failed"], 0)
        self.client.jobs.wait("sweep")

    def test_a_long_list_arrives_whole_and_a_wait_can_time_out(self):
        items = [f"{index}{'x' * 500}" for index in range(2500)]
        job = self.client.jobs.submit(command=["true"], each=items, not_before="+1h", **SMALL)
        self.assertEqual([task["item"] for task in self.client.jobs.tasks(job["id"])], items)
        self.assertIn(job["id"], [one["id"] for one in self.client.jobs.list()])
        self.assertRaises(TimeoutError, self.client.jobs.wait, job["id"], timeout=0.2)
        self.assertEqual(self.client.jobs.cancel(job["id"])["state"], "cancelled")


class Events(WithClient):
    def test_a_follower_gets_what_happens_next_and_a_reader_ends(self):
        following = self.client.events(from_now=True, type="reservation.released")
        released = self.client.release(self.client.reserve(**SMALL)["id"])
        event = next(event for event in following if event["data"]["id"] == released["id"])
        numbers = [one["seq"] for one in self.client.events(follow=False, limit=7)]
        self.assertEqual(numbers[: event["seq"]], list(range(1, event["seq"] + 1)))


class Connecting(WithClient):
    def test_a_join_string_is_enough_and_its_pin_holds_under_any_name(self):
        join = os.environ["JOIN_OF_ANN"]
        other_name = CONTEXT["httpUrl"].replace("127.0.0.1", "2130706433")
        self.assertEqual(berth.connect(other_name, join=join).principal, "ann")
        with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, BERTH_HOME=empty, BERTH_JOIN=join):
            self.assertEqual(berth.connect().principal, "ann")
        self.assertEqual(self.refusal_of(berth.connect, join=join[:-9]).code, "invalid")

    def test_another_certificate_is_refused(self):
        refusal = self.refusal_of(berth.connect, ca_file=os.environ["OTHER_CERTIFICATE"])
        self.assertIn("is not the trusted one", str(refusal))

    def test_the_stored_token_goes_to_no_other_server(self):
        elsewhere = CONTEXT["httpUrl"].replace("127.0.0.1", "localhost")
        self.assertIn("no Berth token", str(self.refusal_of(berth.connect, elsewhere)))
        with mock.patch.dict(os.environ, BERTH_NATS_URL="nats://another-cluster:4222"):
            self.assertIn("BERTH_HTTP_URL", str(self.refusal_of(berth.connect)))

    def test_a_wrong_token_is_refused(self):
        self.assertEqual(self.refusal_of(berth.connect, token="default.admin.wrong").code, "unauthenticated")
