"""Tests `stowplan replay` on racks."""

from eval.replay.test_replay import ReplayCase, generate, policies
from support import answer, run
from support.kube import node

WAYS = ["pack", "fcfs", "volcano-topology", "kueue-topology"]
HEADING = "submit,run,cpu,count,require,prefer,queue\n"
IN_ONE = "gangs_in_one_rack_percent"


class RacksTest(ReplayCase):
    def test_a_job_waits_for_a_level_that_it_requires_and_not_for_one_that_it_prefers(self):
        nodes = "cpu,count,rack,block\n1,3,a,x\n1,2,b,x\n1,1,a,y"
        for topology, wait, in_one in [
            ("rack,", 100, 100),
            ("block,rack", 100, 100),
            (",rack", 0, 50),
        ]:
            jobs = HEADING + f"0,100,1,3,rack,,\n0,10,1,3,{topology},\n0,10,1,4,rack,,"
            for result in self.replay(nodes, jobs, *policies(*WAYS)):
                with self.subTest(topology=topology, policy=result["policy"]):
                    found = result["max_wait_seconds"], result[IN_ONE], result["too_large"]
                    self.assertEqual(found, (wait, in_one, 1))

    def test_volcano_takes_the_most_used_rack_and_the_others_the_tightest(self):
        jobs = HEADING + "0,100,1,8,rack,,a\n1,50,1,2,rack,,a\n2,10,1,4,rack,,a"
        runs = self.replay("cpu,count,rack\n1,12,a\n1,3,b", jobs, *policies(*WAYS))
        self.assertEqual([result["max_wait_seconds"] for result in runs], [0, 0, 49, 0])

    def test_in_kueue_the_hosts_of_all_the_chosen_racks_compete(self):
        # Both choose a and b. Kueue then takes b's large host first, which leaves one of a's free.
        nodes = "cpu,count,rack\n1,4,a\n3,1,b"
        jobs = HEADING + "0,100,1,5,,rack,\n1,10,2,1,,,"
        runs = self.replay(nodes, jobs, *policies("pack", "kueue-topology"))
        self.assertEqual([result["max_wait_seconds"] for result in runs], [0, 99])

    def test_flags_make_racks_from_a_count_or_a_label(self):
        nodes = [node(f"n{i}", "1", labels={"row": str(i // 3)}) for i in range(6)]
        jobs = "submit,run,cpu,count\n0,10,1,3\n0,10,1,3"
        for flags, in_one in [
            ([], None),
            (["--rack=row"], 100),
            (["--rack=3"], 100),
            (["--rack=4", "--block=2"], 50),
        ]:
            (result,) = self.replay(nodes, jobs, "--policy=pack", *flags)
            self.assertEqual(result.get(IN_ONE), in_one)

    def test_bad_levels_are_errors(self):
        for level, flags, text in [
            ("row", [], "neither rack nor block"),
            ("rack", [], "use --rack"),
            ("block", ["--rack=2"], "use --block"),
            ("rack", ["--rack=0"], "a number from 1"),
            ("rack", ["--rack=row"], 'no node has the label "row"'),
            ("", ["--block=2"], "give --rack too"),
        ]:
            trace = self.save("jobs.csv", HEADING + f"0,1,1,2,{level},,")
            done = run("replay", "--trace", trace, "--nodes", self.save("n", "cpu\n4"), *flags)
            self.assertEqual(done.returncode, 2)
            self.assertIn(text, done.stderr)

    def test_every_generated_job_runs(self):
        folder = self.save("jobs.csv", "").parent
        generate("racks", folder, 1, 100)
        inputs = "--trace", folder / "jobs.csv", "--nodes", folder / "nodes.csv"
        runs = answer("replay", *inputs, *policies(*WAYS))["runs"]
        self.assertEqual([result["finished"] for result in runs], [100] * len(WAYS))
