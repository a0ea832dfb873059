package sysfs_test

import (
	"context"
	"fmt"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/probe"
	"github.com/gohard/go-hard/contrib/probe/sysfs"
)

func ExampleProber() {
	prober := &sysfs.Prober{Name: "n01", Adjust: func(inv codec.Inventory) (codec.Inventory, error) {
		return probe.Label(inv, codec.Labels{"rack": "a4"}), nil
	}}
	inv, err := prober.Describe(context.Background())
	if err != nil {
		panic(err)
	}
	fmt.Println(inv.Hosts[0].Name, inv.Hosts[0].Labels["rack"], inv.Totals().Cores > 0)
	// Output: n01 a4 true
}
