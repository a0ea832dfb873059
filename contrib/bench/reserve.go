package main

// This file is the rows that are measured against etcd.

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// A trial is one contender's turn at one workload.
type trial struct {
	rate            float64
	reserves, pairs timings
}

// A workload is one sort of turn, and what to report of ours and a peer's.
type workload struct {
	row    string
	run    func(context.Context, contender, time.Duration) (trial, error)
	report func(r *report, ours, theirs trial, peer *etcd)
}

var workloads = []workload{
	{"reserve", churn(1, usual), reportChurn("1 client")},
	{"reserve", churn(maxClients, usual), reportChurn(fmt.Sprint(maxClients, " clients"))},
	{"wide", churn(1, wide), func(r *report, ours, theirs trial, peer *etcd) {
		r.add(line{Row: "wide", Work: "4 cores on each of 16 hosts", Unit: pairsASecond, Peer: peer.String()}, ours.rate, theirs.rate)
	}},
	{"busy", refusals, func(r *report, ours, theirs trial, peer *etcd) {
		r.add(line{Row: "busy", Work: "median refusal", Unit: microseconds, Peer: peer.String()}, ours.reserves.quantile(.5), theirs.reserves.quantile(.5))
	}},
}

func reportChurn(who string) func(*report, trial, trial, *etcd) {
	return func(r *report, ours, theirs trial, peer *etcd) {
		target := map[int]float64{1: 3, 3: 5}[peer.members]
		r.add(line{Row: "reserve", Work: who, Unit: pairsASecond, Peer: peer.String(), Target: &target}, ours.rate, theirs.rate)
		r.add(line{Row: "reserve", Work: who + ", p99 of a reserve", Unit: microseconds, Peer: peer.String(), Target: new(1.0)},
			ours.reserves.quantile(.99), theirs.reserves.quantile(.99))
		r.add(line{Row: "reserve", Work: who + ", p99 of a pair", Unit: microseconds, Peer: peer.String(), Target: new(1.0)},
			ours.pairs.quantile(.99), theirs.pairs.quantile(.99))
	}
}

func (b *bench) againstEtcd(ctx context.Context) (err error) {
	if b.report.Machine.inMemory() && !b.short {
		return fmt.Errorf("%s is in memory, where a sync costs nothing: give --dir a folder on a disk", filepath.Dir(b.dir))
	}
	var peers []*etcd
	for _, members := range []int{1, 3} {
		peer, failed := startEtcd(ctx, filepath.Join(b.dir, fmt.Sprint("etcd-", members)), members)
		if failed != nil {
			return failed
		}
		defer peer.close()
		peers = append(peers, peer)
	}
	ours, err := startCluster(ctx, filepath.Join(b.dir, "hard"), b.layout)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ours.close()) }()

	all := []contender{ours, peers[0], peers[1]}
	for _, c := range all {
		b.say("checking and warming %v", c)
		if err := warm(ctx, c, b.slice/2); err != nil {
			return fmt.Errorf("%v: %w", c, err)
		}
	}
	for run := range b.runs {
		b.say("run %d of %d against etcd", run+1, b.runs)
		for i, w := range workloads {
			if !b.wants(w.row) {
				continue
			}
			trials, err := b.takeTurns(ctx, w, all, run)
			if err != nil {
				return err
			}
			for p, peer := range peers {
				w.report(&b.report, trials[0], trials[1+p], peer)
			}
			if i == 0 {
				if err := b.againstFloor(trials[0]); err != nil {
					return err
				}
			}
		}
	}
	if b.wants("reserve") {
		b.report.note("A bbolt commit took %v µs, and a loopback round trip %v µs.", b.report.Commit, b.report.RoundTrip)
	}
	b.report.note("%v", b.layout)
	for _, peer := range peers {
		b.report.note("%v was version %s, and %s%% of its transactions met a conflict.", peer, peer.version, rounded(100*peer.conflictShare()))
	}
	return nil
}

// takeTurns gives each contender a turn. A different one goes first in each run.
func (b *bench) takeTurns(ctx context.Context, w workload, all []contender, run int) (trials []trial, err error) {
	trials = make([]trial, len(all))
	for turn := range all {
		i := (run + turn) % len(all)
		if trials[i], err = w.run(ctx, all[i], b.slice); err != nil {
			return nil, fmt.Errorf("%v, in row %s: %w", all[i], w.row, err)
		}
	}
	return trials, nil
}

// warm shows that a contender grants all that there is and no more, and opens its connections.
func warm(ctx context.Context, c contender, d time.Duration) error {
	if _, err := refusals(ctx, c, 0); err != nil {
		return err
	}
	_, err := churn(maxClients, usual)(ctx, c, d)
	return err
}

// churn has each client reserve and release, again and again.
func churn(clients int, nth func(int) demand) func(context.Context, contender, time.Duration) (trial, error) {
	return func(ctx context.Context, c contender, d time.Duration) (trial, error) {
		var (
			judge referee
			all   sync.WaitGroup
		)
		each, errs, began := make([]trial, clients), make([]error, clients), time.Now()
		for client := range clients {
			all.Go(func() {
				for n := 0; errs[client] == nil && (n == 0 || time.Since(began) < d); n++ {
					errs[client] = each[client].pair(ctx, c, &judge, client, nth(client+n))
				}
			})
		}
		all.Wait()
		took := time.Since(began)
		var sum trial
		for _, t := range each {
			sum.reserves, sum.pairs = append(sum.reserves, t.reserves...), append(sum.pairs, t.pairs...)
		}
		sum.rate = float64(len(sum.pairs)) / took.Seconds()
		return sum, errors.Join(slices.CompactFunc(errs, errors.Is)...)
	}
}

func (t *trial) pair(ctx context.Context, c contender, judge *referee, client int, d demand) error {
	began := time.Now()
	g, err := c.reserve(ctx, client, d)
	if err != nil {
		return err
	}
	t.reserves = append(t.reserves, time.Since(began))
	if err := judge.admit(d, g); err != nil {
		return err
	}
	err = judge.release(ctx, g)
	t.pairs = append(t.pairs, time.Since(began))
	return err
}

// refusals takes all that the usual requests can, and times those that come after.
func refusals(ctx context.Context, c contender, d time.Duration) (t trial, err error) {
	var judge referee
	for n := range hostCount * (hostCores / usual(0).cores) {
		g, failed := c.reserve(ctx, n/modelCount%maxClients, usual(n))
		if failed != nil {
			return t, fmt.Errorf("with only %d requests granted: %w", n, failed)
		}
		if err := judge.admit(usual(n), g); err != nil {
			return t, err
		}
		defer func() { err = errors.Join(err, judge.release(ctx, g)) }()
	}
	const most = 100_000
	for n, began := 0, time.Now(); n < modelCount || n < most && time.Since(began) < d/4; n++ {
		asked := time.Now()
		_, err := c.reserve(ctx, 0, usual(n))
		t.reserves = append(t.reserves, max(time.Since(asked), 1))
		if err == nil {
			return t, errors.New("it granted more than the hosts have")
		} else if !errors.Is(err, errBusy) {
			return t, err
		}
	}
	return t, nil
}
