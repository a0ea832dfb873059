package sord_test

import (
	"testing"

	"github.com/gohard/go-hard/contrib/strategy/sord"
	"github.com/gohard/go-hard/overlay/strategytest"
)

func TestKeepsTheContract(t *testing.T) {
	strategytest.Run(t, sord.New(sord.Options{}), strategytest.Options{Systems: 10})
}

func TestRandomProbingKeepsTheContract(t *testing.T) {
	strategytest.Run(t, sord.Random(sord.Options{}), strategytest.Options{Systems: 10})
}
