package main

// This file measures what the machine charges for a commit and a round trip, with none of our code.

import (
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
)

const (
	loopback  = "127.0.0.1"
	anyPort   = loopback + ":0"
	smallSize = 200 // bytes of a record or a message
)

// againstFloor sets one client's median reserve beside the floor as it is now.
func (b *bench) againstFloor(ours trial) error {
	commits, err := timeCommits(filepath.Join(b.dir, "floor.db"), b.slice/4)
	if err != nil {
		return fmt.Errorf("timing bbolt: %w", err)
	}
	trips, err := timeRoundTrips(b.slice / 8)
	if err != nil {
		return fmt.Errorf("timing loopback: %w", err)
	}
	l := line{Row: "reserve", Work: "1 client, median reserve", Unit: microseconds, Peer: "a bbolt commit and two round trips", Target: new(0.5)}
	b.report.add(l, ours.reserves.quantile(.5), commits.quantile(.5)+2*trips.quantile(.5))
	b.report.Commit.add(commits.quantile(.5))
	b.report.RoundTrip.add(trips.quantile(.5))
	return nil
}

// repeat times an operation for a while, and at least once.
func repeat(d time.Duration, do func() error) (all timings, err error) {
	for began := time.Now(); err == nil && (all == nil || time.Since(began) < d); {
		start := time.Now()
		err = do()
		all = append(all, time.Since(start))
	}
	return all, err
}

func timeCommits(path string, d time.Duration) (timings, error) {
	db, err := bbolt.Open(path, 0o600, nil)
	if err != nil {
		return nil, err
	}
	value := make([]byte, smallSize)
	all, err := repeat(d, func() error {
		return db.Update(func(tx *bbolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists([]byte("leases"))
			if err != nil {
				return err
			}
			return bucket.Put([]byte("lease"), value)
		})
	})
	return all, errors.Join(err, db.Close())
}

func timeRoundTrips(d time.Duration) (timings, error) {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return nil, err
	}
	defer near.Close()
	far, err := listener.Accept()
	if err != nil {
		return nil, err
	}
	go echo(far)
	message := make([]byte, smallSize)
	return repeat(d, func() error {
		if _, err := near.Write(message); err != nil {
			return err
		}
		_, err := io.ReadFull(near, message)
		return err
	})
}

func echo(conn net.Conn) {
	defer conn.Close()
	message := make([]byte, smallSize)
	for {
		if _, err := io.ReadFull(conn, message); err != nil {
			return
		}
		if _, err := conn.Write(message); err != nil {
			return
		}
	}
}
