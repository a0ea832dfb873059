package tcp

import (
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gohard/go-hard/adapters"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 20 * time.Second

var usualHello = adapters.Hello{Protocol: 1, Cluster: "lab", Schema: "standard", Strategy: "guided"}

type arrival struct {
	from  adapters.Sender
	frame string
}

type lines chan string

func (l lines) Write(b []byte) (int, error) {
	select {
	case l <- string(b):
	default:
	}
	return len(b), nil
}

// An end is a started transport, with everything that it tells its node.
type end struct {
	*Transport
	t        *testing.T
	arrivals chan arrival
	refusals chan error
	warnings lines
}

func start(t *testing.T, transport *Transport, role adapters.Role, hello adapters.Hello) *end {
	t.Helper()
	e := &end{transport, t, make(chan arrival, 4096), make(chan error, 64), make(lines, 256)}
	t.Cleanup(func() { _ = e.Close() })
	err := e.Start(adapters.Node{
		Hello: hello, Role: role, Log: slog.New(slog.NewTextHandler(e.warnings, nil)),
		Receive: func(from adapters.Sender, frame []byte) { e.arrivals <- arrival{from, string(frame)} },
		Refused: func(_ adapters.Addr, why error) { e.refusals <- why },
	})
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func member(t *testing.T, config Config) *end {
	return start(t, must(Listen("127.0.0.1:0", config)), adapters.Member, usualHello)
}

func client(t *testing.T, config Config) *end {
	return start(t, must(Dial(config)), adapters.Client, adapters.Hello{Protocol: 1, Cluster: "lab"})
}

func next[T any](t *testing.T, from <-chan T, what string) T {
	t.Helper()
	select {
	case v := <-from:
		return v
	case <-time.After(patience):
		t.Fatalf("still waiting for %s", what)
		panic("unreachable")
	}
}

// tell sends a frame once, and expects it to be the next that arrives.
func (e *end) tell(addr adapters.Addr, to *end, frame string) adapters.Sender {
	e.t.Helper()
	if err := e.Send(addr, []byte(frame)); err != nil {
		e.t.Fatal(err)
	}
	got := next(e.t, to.arrivals, "a frame")
	if got.frame != frame {
		e.t.Fatalf("%.40q arrived, want %.40q", got.frame, frame)
	}
	return got.from
}

func (e *end) logs(text string) {
	e.t.Helper()
	for line := ""; !strings.Contains(line, text); {
		line = strings.ReplaceAll(next(e.t, e.warnings, "a warning with: "+text), `\`, "")
		e.t.Log(line)
	}
}

// eventually polls, since real sockets cannot run in virtual time.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for begin := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(begin) > patience {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func (e *end) connections() int {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return len(e.links)
}

func (e *end) route(to adapters.Addr) *link {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.routes[to]
}

// connect opens a bare connection to an end that the test has made.
func connect(t *testing.T, to *end) net.Conn {
	conn := must(net.Dial("tcp", to.listener.Addr().String()))
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	return conn
}

// greet opens a bare connection and completes the handshake.
func greet(t *testing.T, to *end) net.Conn {
	conn := connect(t, to)
	must(conn.Write(greeting{version: wireVersion, hello: usualHello, secret: conn.LocalAddr().String()}.encode()))
	must(readGreeting(conn))
	return conn
}

func hangsUp(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := io.Copy(io.Discard, conn)
	if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint // Copy does not wrap
		t.Fatal("the connection is still open")
	}
	_ = conn.Close()
}
