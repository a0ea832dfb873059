package tcp

import (
	"io"
	"net"
	"runtime"
	"testing"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/adapters/tcp/certs"
)

const benchFrame = 128

func eachMode(b *testing.B, run func(b *testing.B, from, to *Transport, atFrom, atTo <-chan struct{})) {
	for _, mode := range []string{"plain", "tls"} {
		b.Run(mode, func(b *testing.B) {
			var config Config
			if mode == "tls" {
				config = issue(must(certs.NewAuthority("lab", 0)), adapters.Member)
			}
			open := func() (*Transport, chan struct{}) {
				t, arrived := must(Listen("127.0.0.1:0", config)), make(chan struct{}, 1024)
				b.Cleanup(func() { _ = t.Close() })
				_ = t.Start(adapters.Node{Role: adapters.Member, Receive: func(adapters.Sender, []byte) { arrived <- struct{}{} }})
				return t, arrived
			}
			from, atFrom := open()
			to, atTo := open()
			b.ReportAllocs()
			run(b, from, to, atFrom, atTo)
		})
	}
}

// Each frame is handed to another goroutine, as a node's would be. The floor
// is a bare socket, which has no such step.
func BenchmarkRoundTrip(b *testing.B) {
	b.Run("floor", func(b *testing.B) {
		l := must(net.Listen("tcp", "127.0.0.1:0"))
		near, far := must(net.Dial("tcp", l.Addr().String())), must(l.Accept())
		defer func() { _, _, _ = l.Close(), near.Close(), far.Close() }()
		go func() { _, _ = io.Copy(struct{ io.Writer }{far}, struct{ io.Reader }{far}) }()
		for frame := make([]byte, benchFrame); b.Loop(); {
			must(near.Write(frame))
			must(io.ReadFull(near, frame))
		}
	})
	eachMode(b, func(b *testing.B, from, to *Transport, atFrom, atTo <-chan struct{}) {
		for frame := make([]byte, benchFrame); b.Loop(); {
			_ = from.Send(to.Addr(), frame)
			<-atTo
			_ = to.Send(from.Addr(), frame)
			<-atFrom
		}
	})
}

// A stream with up to 256 frames on the way.
func BenchmarkThroughput(b *testing.B) {
	eachMode(b, func(b *testing.B, from, to *Transport, _, atTo <-chan struct{}) {
		frame := make([]byte, benchFrame)
		for sent := 0; b.Loop(); sent++ {
			if _ = from.Send(to.Addr(), frame); sent >= 256 {
				<-atTo
			}
		}
	})
}

// What one end of an idle connection holds.
func BenchmarkIdleConnection(b *testing.B) {
	inUse := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc + m.StackInuse)
	}
	eachMode(b, func(b *testing.B, _, to *Transport, _, atTo <-chan struct{}) {
		const peers = 200
		before := inUse()
		for range peers {
			t := must(Dial(to.config))
			defer t.Close()
			_ = t.Start(adapters.Node{Receive: func(adapters.Sender, []byte) {}})
			_ = t.Send(to.Addr(), make([]byte, benchFrame))
			<-atTo
		}
		b.ReportMetric((inUse()-before)/(2*peers), "bytes/end")
	})
}
