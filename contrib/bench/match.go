package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query"
)

const (
	condition  = "clock >= 2GHz and l2 >= 512KiB and isa = arm64"
	stampCount = 100_000
)

// match tests a condition on stamps that are all different, in an order that no branch
// predictor can learn. Nine in ten pass each of the first two tests, and half the third.
func (b *bench) match(ctx context.Context) error {
	parsed, err := query.ParseCondition(condition)
	if err != nil {
		return err
	}
	matcher, err := parsed.Compile(nil)
	if err != nil {
		return err
	}
	stamps, want, err := distinctStamps()
	if err != nil {
		return err
	}
	pass := func() error {
		got := 0
		for i := range stamps {
			if matcher.Matches(&stamps[i]) {
				got++
			}
		}
		if got != want {
			return fmt.Errorf("%d stamps match %s, but %d should", got, condition, want)
		}
		return ctx.Err()
	}
	for run := range b.runs {
		b.say("run %d of %d of matching", run+1, b.runs)
		passes, err := repeat(b.slice/2, pass)
		if err != nil {
			return err
		}
		b.report.add(line{Row: "match", Work: "median pass", Unit: stampsASecond, Target: new(20.0)}, stampCount/passes.quantile(.5), 0)
		b.report.add(line{Row: "match", Work: "in a pass", Unit: allocations, Target: new(0.0)}, testing.AllocsPerRun(10, func() { _ = pass() }), 0)
	}
	return nil
}

// distinctStamps also returns how many of them meet the condition.
func distinctStamps() (stamps []codec.Traits, matching int, err error) {
	schema, random := codec.Standard(), rand.New(rand.NewPCG(1, 2))
	for _, i := range random.Perm(stampCount) {
		clock, l2, isa := 2e9+1e4*uint64(i)-1e4*stampCount/10, uint64(512<<10)<<random.IntN(3), []string{"arm64", "x86_64"}[random.IntN(2)]
		if random.IntN(10) == 0 {
			l2 = 256 << 10
		}
		if clock >= 2e9 && l2 >= 512<<10 && isa == "arm64" {
			matching++
		}
		host, err := schema.Normalize(codec.NewHost("h", codec.Cores(1, codec.Attributes{
			codec.KeyClock: codec.Number(clock, codec.Frequency), codec.KeyL2: codec.Number(l2, codec.Bytes), codec.KeyISA: codec.Text(isa),
		})))
		if err != nil {
			return nil, 0, err
		}
		stamps = append(stamps, schema.Traits(&host, 0))
	}
	return stamps, matching, nil
}
