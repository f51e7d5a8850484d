import pytest

from tests.sandboxes.hands import Hands
from tests.support import Sleep


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "hog"),
    [
        ("max_processes = 150", "bomb() { bomb | bomb & }; bomb 2>/dev/null; sleep 30"),
        ("memory_mb = 200", "python3 -c 'import time; x = [b\"1\" * 10**7 for _ in range(90)]; time.sleep(30)'"),
        ("disk_mb = 1000", "for n in $(seq 30); do head -c 100M /dev/zero > hog$n || break; sleep 0.1; done"),
    ],
    ids=["processes", "memory", "disk"],
)
async def test_a_hog_is_ended_and_named_and_all_else_goes_on(open_pool, made_sandbox, limit, hog):
    pool, bystander = open_pool(made_sandbox + limit), Sleep()
    hands, neighbour = Hands(pool.get("console:hog")), Hands(pool.get("console:neighbour"))
    await neighbour.output(f"{bystander} &")
    await hands.another_task().output(f"{bystander} &")
    status = (await hands.run(hog)).status
    assert "the sandbox reached its limit of" in status
    assert f"({limit.split()[0]})" in status
    assert await neighbour.output("echo fine") == "fine\n"
    await hands.output("until [ $(ps ax | wc -l) -lt 30 ]; do sleep 0.1; done; rm -f hog*")  # Hundreds die slowly.
    assert bystander.count == 2


@pytest.mark.slow
async def test_work_within_the_limits_is_left_alone(open_sandbox):
    hands = open_sandbox("max_processes = 150\nmemory_mb = 300\ndisk_mb = 1000")
    shared_memory = "import os, time; x = b'1' * 10**8; [os.fork() for _ in range(3)]; time.sleep(1)"
    rewriting = "for n in $(seq 12); do head -c 100M /dev/zero > scratch; done; rm scratch"
    for work in ("for n in $(seq 90); do sleep 1 & done; wait", f'python3 -c "{shared_memory}"', rewriting):
        assert (await hands.run(work)).status == "exit 0"


async def test_a_full_dev_shm_can_be_emptied(open_sandbox):
    hands = open_sandbox()
    assert "No space" in (await hands.run("cat /dev/zero > /dev/shm/big")).output
    assert await hands.output("rm /dev/shm/big; echo fine") == "fine\n"


async def test_room_taken_without_writing_is_noticed(open_sandbox):
    hands = open_sandbox("disk_mb = 1000\nmax_processes = 100_000_000")
    assert (
        "(disk_mb)"
        in (
            await hands.run(
                "sleep 0.5; fallocate -l 700M hog; until [ -s /dev/shm/*incidents ]; do sleep 0.1; done; rm hog"
            )
        ).status
    )
