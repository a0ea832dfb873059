// Package e2e tests the command hard as real processes, on loopback and in network
// namespaces of the tests' own. It exports nothing.
//
// These variables make the runs longer:
//
//	HARD_TEST_KILLS=200       how many times a node is killed under load
//	HARD_TEST_PARTITIONS=20   how many partitions the namespaces go through
//	HARD_TEST_IDLE=60         seconds for which 32 idle nodes' CPU and memory are measured
//	HARD_TEST_SEED=7          repeats a run's choices, though not its timing
package e2e
