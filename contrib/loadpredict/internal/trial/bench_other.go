//go:build !linux

package main

import (
	"errors"
	"time"

	"github.com/gohard/go-hard/contrib/loadpredict"
)

var errNotLinux = errors.New("it needs the thread accounts of Linux")

type bench struct{ cpu int }

func newBench() (*bench, error) { return &bench{}, nil }

func (*bench) place([]float64, time.Duration) ([]loadpredict.Sample, error) {
	return nil, errNotLinux
}

func (*bench) othersLoad() (float64, error) { return 0, errNotLinux }
