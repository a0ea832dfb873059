package vird_test

import (
	"testing"

	"github.com/gohard/go-hard/contrib/strategy/vird"
	"github.com/gohard/go-hard/overlay/strategytest"
)

// Domains are small here, so that the suite's clusters have a backbone.
func TestKeepsTheContract(t *testing.T) {
	strategytest.Run(t, vird.New(vird.Options{DomainSize: 12}), strategytest.Options{Systems: 10})
}
