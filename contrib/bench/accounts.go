package main

// This file reserves with etcd: a key for each host, a watch cache to find, and a
// compare-and-swap to take or give back. Every doubt is settled in etcd's favour. The
// value is as small as can be, with no holder and no term. The clients share one cache,
// and steer clear of each other's transactions through it, as separate processes could not.

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const keyPrefix = "hosts/"

// accounts are the hosts as etcd last said that they were.
type accounts struct {
	conn  *clientv3.Client
	byKey map[string]*account

	mu                      sync.Mutex
	settled                 sync.Cond // some transaction has ended
	all                     [hostCount]account
	transactions, conflicts int
}

type account struct {
	host     int
	key      string
	revision int64
	model    model
	used     uint64 // a bit for each core
	changing bool   // a transaction on it is under way
}

// A flip changes some cores of a host from free to used, or back.
type flip struct {
	*account
	cores uint64
}

func encode(m model, used uint64) string {
	return string(binary.BigEndian.AppendUint64([]byte{byte(m)}, used))
}

// openAccounts enters the hosts, and watches them until the context ends.
func openAccounts(ctx context.Context, conn *clientv3.Client) (*accounts, error) {
	a := &accounts{conn: conn, byKey: map[string]*account{}}
	a.settled.L = &a.mu
	var revision int64
	for host := range a.all {
		key := keyPrefix + hostName(host)
		put, err := conn.Put(ctx, key, encode(modelOf(host), 0))
		if err != nil {
			return nil, fmt.Errorf("entering the hosts: %w", err)
		}
		revision = put.Header.Revision
		a.all[host], a.byKey[key] = account{host: host, key: key, revision: revision, model: modelOf(host)}, &a.all[host]
	}
	changes := conn.Watch(ctx, keyPrefix, clientv3.WithPrefix(), clientv3.WithRev(revision+1))
	go func() {
		for change := range changes {
			a.mu.Lock()
			for _, event := range change.Events {
				a.learn(event.Kv)
			}
			a.mu.Unlock()
		}
	}()
	return a, nil
}

func (a *accounts) learn(kv *mvccpb.KeyValue) {
	if h := a.byKey[string(kv.Key)]; kv.ModRevision > h.revision {
		h.revision, h.model, h.used = kv.ModRevision, model(kv.Value[0]), binary.BigEndian.Uint64(kv.Value[1:])
	}
}

func (a *accounts) reserve(ctx context.Context, _ int, d demand) (grant, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for {
		flips := a.choose(d)
		if flips == nil {
			return grant{}, errBusy
		}
		if done, err := a.swap(ctx, flips); err != nil {
			return grant{}, err
		} else if done {
			return grant{coresOf(flips), func(ctx context.Context) error { return a.release(ctx, flips) }}, nil
		}
	}
}

func (a *accounts) release(ctx context.Context, flips []flip) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for {
		if done, err := a.swap(ctx, flips); done || err != nil {
			return err
		}
	}
}

// choose takes the emptiest hosts that nobody is changing, or else those that somebody is.
func (a *accounts) choose(d demand) (flips []flip) {
	var fitting []*account
	for i := range a.all {
		if h := &a.all[i]; d.suits(h.model) && hostCores-bits.OnesCount64(h.used) >= d.cores {
			fitting = append(fitting, h)
		}
	}
	if len(fitting) < d.hosts {
		return nil
	}
	crowding := func(h *account) int {
		if h.changing {
			return hostCores
		}
		return bits.OnesCount64(h.used)
	}
	slices.SortFunc(fitting, func(x, y *account) int { return cmp.Compare(crowding(x), crowding(y)) })
	for _, h := range fitting[:d.hosts] {
		free := ^h.used
		for range d.cores {
			free &= free - 1
		}
		flips = append(flips, flip{h, ^h.used &^ free})
	}
	return flips
}

// swap makes flips in one transaction, without the lock meanwhile. If it reports false,
// the cache has moved on, and they should be worked out again.
func (a *accounts) swap(ctx context.Context, flips []flip) (done bool, err error) {
	if slices.ContainsFunc(flips, func(f flip) bool { return f.changing }) {
		a.settled.Wait() // rather than spend a commit on a sure conflict
		return false, nil
	}
	var (
		unchanged  []clientv3.Cmp
		puts, gets []clientv3.Op
		values     []uint64
	)
	for _, f := range flips {
		f.changing, values = true, append(values, f.used^f.cores)
		unchanged = append(unchanged, clientv3.Compare(clientv3.ModRevision(f.key), "=", f.revision))
		puts, gets = append(puts, clientv3.OpPut(f.key, encode(f.model, f.used^f.cores))), append(gets, clientv3.OpGet(f.key))
	}
	a.mu.Unlock()
	reply, err := a.conn.Txn(ctx).If(unchanged...).Then(puts...).Else(gets...).Commit()
	a.mu.Lock()
	defer a.settled.Broadcast()
	for i, f := range flips {
		switch f.changing = false; {
		case err != nil:
		case reply.Succeeded:
			f.revision, f.used = reply.Header.Revision, values[i]
		default:
			a.learn(reply.Responses[i].GetResponseRange().Kvs[0])
		}
	}
	if a.transactions++; err == nil && !reply.Succeeded {
		a.conflicts++
	}
	return err == nil && reply.Succeeded, err
}

func coresOf(flips []flip) (cores []core) {
	for _, f := range flips {
		for left := f.cores; left != 0; left &= left - 1 {
			cores = append(cores, core{f.host, bits.TrailingZeros64(left)})
		}
	}
	return cores
}

func (a *accounts) conflictShare() float64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return float64(a.conflicts) / float64(a.transactions)
}
