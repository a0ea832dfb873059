package vird_test

import (
	"testing"

	"github.com/gohard/go-hard/contrib/strategy/vird"
	"github.com/gohard/go-hard/overlay/strategytest"
)

func TestKeepsTheContract(t *testing.T) {
	for name, o := range map[string]vird.Options{
		"Default":   {},
		"Recursive": {DomainSize: 8},
		"Iterative": {DomainSize: 8, Iterative: true, Policy: vird.Lightest},
	} {
		t.Run(name, func(t *testing.T) { strategytest.Run(t, vird.New(o), strategytest.Options{Systems: 10}) })
	}
}
