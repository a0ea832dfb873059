package tcp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/adapters/tcp/certs"
)

func rawFrame(length uint32, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, length), frameSum(length, body)), body...)
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func TestBadInputCostsOneConnection(t *testing.T) {
	tooLarge, changed := s2.Encode(nil, make([]byte, maxFrame+1)), appendFrame(nil, []byte("frame"))
	changed[frameHeader] ^= 1
	for _, c := range []struct {
		name   string
		open   func(*testing.T, *end) net.Conn
		sent   []byte
		logged string
	}{
		{"another protocol", connect, []byte("GET / HTTP/1.1\r\n\r\n"), "does not speak"},
		{"malformed greeting", connect, []byte(magic + "\x01\x00\x07abcde\xff\xff"), "malformed"},
		{"bad address", connect, greeting{version: wireVersion, hello: usualHello, addr: "~0123"}.encode(), "not an address"},
		{"silence", connect, nil, "timeout"},
		{"half a greeting", connect, []byte(magic), "timeout"},
		{"garbage", greet, noise(100), "not a frame"},
		{"oversized", greet, rawFrame(maxFrame+1, nil), "the limit is"},
		{"oversized once unpacked", greet, rawFrame(compressed|uint32(len(tooLarge)), tooLarge), "unpacks to"},
		{"badly packed", greet, rawFrame(compressed|3, []byte{100, 1, 2}), "not a frame"},
		{"changed byte", greet, changed, "checksum"},
		{"half a header", greet, []byte{0, 0}, "timeout"},
		{"half a frame", greet, rawFrame(100, []byte("half")), "timeout"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			listener, good := member(t, Config{Timeout: time.Second}), member(t, Config{})
			good.tell(listener.Addr(), listener, "before")
			before := good.route(listener.Addr())

			conn := c.open(t, listener)
			must(conn.Write(c.sent))
			good.tell(listener.Addr(), listener, "meanwhile")
			hangsUp(t, conn)
			listener.logs(c.logged)
			if good.tell(listener.Addr(), listener, "after"); good.route(listener.Addr()) != before {
				t.Error("the good peer had to reconnect")
			}
		})
	}
}

func TestSilentConnectionsDoNotShutPeersOut(t *testing.T) {
	listener := member(t, Config{Timeout: time.Hour})
	first := connect(t, listener)
	for range maxHandshakes {
		connect(t, listener)
	}
	hangsUp(t, first)
	client(t, Config{}).tell(listener.Addr(), listener, "let me in")
}

func TestPeerThatStopsReading(t *testing.T) {
	sender, good := member(t, Config{Timeout: time.Second, QueueBytes: 1 << 20}), member(t, Config{})
	must(greet(t, sender).Write(appendFrame(nil, []byte("hello"))))
	stalled, frame := next(t, sender.arrivals, "a frame").from.Addr, noise(4000)
	eventually(t, "a full queue", func() bool {
		for range 100 {
			if errors.Is(sender.Send(stalled, frame), adapters.ErrFull) {
				return true
			}
		}
		return false
	})
	sender.tell(good.Addr(), good, "not held up")
	eventually(t, "the connection to be dropped", func() bool { return errors.Is(sender.Send(stalled, frame), adapters.ErrUnreachable) })
}

// Direct writes, short writes and batches must make one unbroken stream.
func TestStreamSurvivesAFullSocket(t *testing.T) {
	sender := member(t, Config{QueueBytes: 1 << 30})
	conn := greet(t, sender)
	must(conn.Write(appendFrame(nil, []byte("hello"))))
	to, source := next(t, sender.arrivals, "a frame").from.Addr, noise(20_000)
	l, sent := sender.route(to), 0
	for extra := 0; extra < 100; sent++ {
		l.wrote.Store(0) // so that each frame tries a direct write
		if err := sender.Send(to, source[sent%1000:][:7001]); err != nil {
			t.Fatal(err)
		}
		if l.mu.Lock(); l.flushing {
			extra++
		}
		l.mu.Unlock()
	}
	r := bufio.NewReader(conn)
	for i := range sent {
		if frame, err := readFrame(r); err != nil || !bytes.Equal(frame, source[i%1000:][:7001]) {
			t.Fatalf("frame %d of %d: %v", i, sent, err)
		}
	}
}

func TestOneConnectionServesBothWays(t *testing.T) {
	a, b := member(t, Config{}), member(t, Config{})
	for range 5 {
		b.tell(a.tell(b.Addr(), b, "ping").Addr, a, "pong")
	}
	if a.connections() != 1 || b.connections() != 1 {
		t.Errorf("they have %d and %d connections", a.connections(), b.connections())
	}
}

func TestCrossedDialsSettleOnOne(t *testing.T) {
	for range 30 {
		a, b := member(t, Config{}), member(t, Config{})
		if err := errors.Join(a.Send(b.Addr(), []byte("x")), b.Send(a.Addr(), []byte("y"))); err != nil {
			t.Fatal(err)
		}
		next(t, a.arrivals, "b's frame")
		next(t, b.arrivals, "a's frame")
		eventually(t, "both to choose the same connection", func() bool {
			return (a.route(b.Addr()).dialled == "") != (b.route(a.Addr()).dialled == "")
		})
		_, _ = a.Close(), b.Close()
	}
}

func TestIdleConnectionsCloseWithoutLoss(t *testing.T) {
	authority := must(certs.NewAuthority("lab", 0))
	for _, config := range []Config{{}, issue(authority, adapters.Member)} {
		config.IdleTimeout = 2 * time.Millisecond
		listener, caller := member(t, config), client(t, config)
		addr := caller.tell(listener.Addr(), listener, "first").Addr
		for i := range 60 {
			time.Sleep(time.Duration(i) * 50 * time.Microsecond) // sweeps across the moment of closing
			if from := caller.tell(listener.Addr(), listener, fmt.Sprint(i)); from.Addr != addr {
				t.Fatalf("the return address changed from %s to %s", addr, from.Addr)
			}
		}
		eventually(t, "the connection to close", func() bool { return listener.connections()+caller.connections() == 0 })
		if len(listener.warnings)+len(caller.warnings) > 0 {
			t.Error("an idle close was warned of")
		}
	}
}

func TestSecondConnectionTakesOver(t *testing.T) {
	listener := member(t, Config{})
	var conns []net.Conn
	var addr adapters.Addr
	for range 2 {
		conn := connect(t, listener)
		must(conn.Write(appendFrame(greeting{version: wireVersion, hello: usualHello, secret: "one client"}.encode(), nil)))
		must(readGreeting(conn))
		conns, addr = append(conns, conn), next(t, listener.arrivals, "a frame").from.Addr
	}
	_ = conns[1].Close()
	eventually(t, "the newer connection to end", func() bool { return listener.connections() == 1 })
	if err := listener.Send(addr, []byte("answer")); err != nil {
		t.Fatal(err)
	}
	if frame := must(readFrame(bufio.NewReader(conns[0]))); string(frame) != "answer" {
		t.Errorf("%q arrived", frame)
	}
}

func TestLeastUsedConnectionMakesRoom(t *testing.T) {
	listener := member(t, Config{MaxConns: 2})
	a, b, c := client(t, Config{}), client(t, Config{}), client(t, Config{})
	var addrs []adapters.Addr
	for _, e := range []*end{a, b, a, c} {
		addrs = append(addrs, e.tell(listener.Addr(), listener, "x").Addr)
	}
	listener.tell(addrs[0], a, "still connected")
	if err := listener.Send(addrs[1], nil); !errors.Is(err, adapters.ErrUnreachable) {
		t.Errorf("to the least used: %v", err)
	}
}

func TestDialsBackOff(t *testing.T) {
	rude := must(net.Listen("tcp", "127.0.0.1:0"))
	dials := make(chan int)
	go func() {
		for n := 0; ; n++ {
			conn, err := rude.Accept()
			if err != nil {
				dials <- n
				return
			}
			_ = conn.Close()
		}
	}()
	caller := client(t, Config{})
	eventually(t, "a quick refusal", func() bool {
		return errors.Is(caller.Send(adapters.Addr(rude.Addr().String()), nil), adapters.ErrUnreachable)
	})
	_ = rude.Close()
	if n := <-dials; n < 2 || n > 10 || len(caller.refusals) > 0 {
		t.Errorf("%d dials and %d refusals came first", n, len(caller.refusals))
	}
}

func TestAdvertisedAddress(t *testing.T) {
	bound := &net.TCPAddr{IP: net.IPv4zero, Port: 99}
	for advertise, want := range map[string]adapters.Addr{
		"n01": "n01:99", "n01:5": "n01:5", "::1": "[::1]:99", "[::1]": "[::1]:99", "[fe80::1%eth0]:5": "[fe80::1%eth0]:5",
		"0.0.0.0:5": "", ":5": "", "n01:0": "", "n01:http": "", "tcp://n01:5": "", "n 01": "", strings.Repeat("n", 400): "",
	} {
		if got, err := (Config{Advertise: advertise}).advertised(bound); got != want || (err != nil) != (want == "") {
			t.Errorf("advertising %q gives %q, %v; want %q", advertise, got, err, want)
		}
	}

	// Dialled by one name, a peer answers under its own, over the same connection.
	listener, caller := member(t, Config{Advertise: "localhost"}), client(t, Config{})
	from := caller.tell(adapters.Addr(listener.listener.Addr().String()), listener, "ask")
	if back := listener.tell(from.Addr, caller, "answer"); back.Addr != listener.Addr() || !strings.HasPrefix(string(back.Addr), "localhost:") {
		t.Errorf("the answer is from %s", back.Addr)
	}
	if caller.tell(listener.Addr(), listener, "again"); caller.connections() != 1 {
		t.Errorf("the caller has %d connections", caller.connections())
	}
}

func TestLargeFramesAreCompressed(t *testing.T) {
	if n := len(appendFrame(nil, bytes.Repeat([]byte("gpu core memory "), 4096))); n > 1000 {
		t.Errorf("64 KiB of text takes %d bytes", n)
	}
	if n := len(appendFrame(nil, noise(64<<10))); n != frameHeader+64<<10 {
		t.Errorf("64 KiB of noise takes %d bytes", n)
	}
}

func TestRepeatedWarningsAreLoggedOnce(t *testing.T) {
	e := client(t, Config{})
	for port := range 1000 {
		e.log.warn("refused a peer", fmt.Sprint("n01:", port), io.EOF)
	}
	if len(e.warnings) != 1 {
		t.Errorf("one reason took %d lines", len(e.warnings))
	}
	for port := range 1000 {
		e.log.warn("refused a peer", "n01:1", fmt.Errorf("reason %d", port))
	}
	if len(e.warnings) != maxWarnings {
		t.Errorf("many reasons took %d lines", len(e.warnings))
	}
}

func FuzzReadFrame(f *testing.F) {
	f.Add(appendFrame(nil, []byte("frame")))
	f.Add(s2.Encode(nil, make([]byte, compressFrom)))
	f.Fuzz(func(t *testing.T, b []byte) {
		b = b[:min(len(b), maxFrame)]
		for _, wire := range [][]byte{b, rawFrame(compressed|uint32(len(b)), b)} {
			if frame, _ := readFrame(bufio.NewReader(bytes.NewReader(wire))); len(frame) > maxFrame {
				t.Fatalf("a frame of %d bytes", len(frame))
			}
		}
		if frame, err := readFrame(bufio.NewReader(bytes.NewReader(appendFrame(nil, b)))); err != nil || !bytes.Equal(frame, b) {
			t.Fatalf("a frame does not come back: %v", err)
		}
	})
}

func FuzzReadGreeting(f *testing.F) {
	f.Add(greeting{version: wireVersion, hello: usualHello, need: adapters.Member, addr: "n01:1", secret: "s", denial: "d"}.encode())
	f.Fuzz(func(t *testing.T, b []byte) {
		g, err := readGreeting(bytes.NewReader(b))
		if err != nil {
			return
		}
		if again, err := readGreeting(bytes.NewReader(g.encode())); err != nil || again != g {
			t.Fatalf("%+v comes back as %+v, %v", g, again, err)
		}
	})
}

func FuzzDialable(f *testing.F) {
	f.Add("n01")
	f.Add("[::1]:7460")
	f.Fuzz(func(t *testing.T, addr string) {
		if target, err := dialable(adapters.Addr(addr)); err == nil && strings.HasPrefix(target, returnPrefix) {
			t.Fatalf("%q could pass for a return address", target)
		}
	})
}

// Bursts go to Receive and the frame that ends one to Handle, which may answer it.
func TestHandleKeepsTheOrderAndMaySend(t *testing.T) {
	server, asker := must(Listen("127.0.0.1:0", Config{})), client(t, Config{})
	defer server.Close()
	var seen []byte // only the connection's goroutine touches it
	err := server.Start(adapters.Node{
		Hello: usualHello, Role: adapters.Member,
		Receive: func(_ adapters.Sender, frame []byte) { seen = append(seen, frame...) },
		Handle: func(from adapters.Sender, frame []byte) {
			seen = append(seen, frame...)
			_ = server.Send(from.Addr, bytes.Clone(seen))
		},
	})
	const text = "the quick brown fox"
	for _, c := range []byte(text) {
		err = errors.Join(err, asker.Send(server.Addr(), []byte{c}))
	}
	if err != nil {
		t.Fatal(err)
	}
	for got := ""; got != text; {
		if got = next(t, asker.arrivals, "an answer").frame; !strings.HasPrefix(text, got) {
			t.Fatalf("the server saw %q", got)
		}
	}
}
