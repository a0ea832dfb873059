package codec_test

import (
	"bytes"
	"fmt"

	"github.com/gohard/go-hard/codec"
)

func Example() {
	schema := codec.Standard()
	host, err := schema.Normalize(codec.NewHost("n01",
		codec.Cores(8, codec.Attributes{"isa": codec.Text("aarch64"), "clock": codec.GHz(2.4)}),
		codec.GPUs(2, codec.Attributes{"model": codec.Text("T4")}),
		codec.MemoryPool(64*codec.GiB)))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(host.UnitID(1, 1), host.Attributes[codec.KeyISA], host.Vnodes[0].Attributes[codec.KeyClock])

	stamp, _ := schema.TierStamp(codec.TierSuper, &host, 0)
	fmt.Println(stamp.Hex(), stamp.LLHBits())
	// Output:
	// n01/gpu/1 arm64 2.4GHz
	// 000561726D363400000008000000020000001000000000 89
}

func ExampleParseValue() {
	fmt.Println(codec.ParseValue("0.5 GiB"))
	_, err := codec.ParseValue("32G")
	fmt.Println(err)
	// Output:
	// 512MiB <nil>
	// 32G is ambiguous: write 32GB for powers of 1000 or 32GiB for powers of 1024
}

func ExampleInventory_Validate() {
	inventory := codec.Inventory{Hosts: []codec.Host{
		codec.NewHost("n01", codec.Cores(8, nil), codec.Pool("licence", 10*codec.Whole, codec.Plain)),
		codec.NewHost("n02", codec.Cores(8, codec.Attributes{"clokc": codec.GHz(2)})),
	}}
	fmt.Println(inventory.Validate())
	// Output: host "n02": the standard schema defines no attribute "clokc"; did you mean clock?
}

func ExampleReadFrame() {
	stream := bytes.NewReader(codec.AppendFrame(codec.AppendFrame(nil, []byte("one")), []byte("two")))
	for {
		payload, err := codec.ReadFrame(stream, 1<<20)
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Printf("%s\n", payload)
	}
	// Output:
	// one
	// two
	// EOF
}
