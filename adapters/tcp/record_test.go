package tcp

import (
	"os"
	"strings"
	"testing"

	"github.com/gohard/go-hard/adapters"
)

// The record is what a member of version 1 sends: its greeting, a frame, and a compressed one.
func TestRecordOfAStream(t *testing.T) {
	const file = "testdata/version1.stream"
	const sender = "127.0.0.1:1"
	frames := []string{"a frame", strings.Repeat("a long frame ", 1000)}
	if os.Getenv("HARD_RECORD") == "reset" {
		stream := greeting{version: wireVersion, hello: usualHello, need: adapters.Member, addr: sender, secret: "a secret"}.encode()
		for _, frame := range frames {
			stream = appendFrame(stream, []byte(frame))
		}
		if err := os.WriteFile(file, stream, 0o644); err != nil {
			t.Fatal(err)
		}
	}

	listener := member(t, Config{})
	conn := connect(t, listener)
	must(conn.Write(must(os.ReadFile(file))))
	if answer, err := readGreeting(conn); err != nil || answer.version != 1 || answer.denial != "" || answer.hello != usualHello {
		t.Fatalf("the recorded greeting was answered with %+v: %v", answer, err)
	}
	for _, want := range frames {
		if got := next(t, listener.arrivals, "a recorded frame"); got.frame != want || got.from.Addr != sender {
			t.Errorf("%.40q arrived from %s, want %.40q", got.frame, got.from.Addr, want)
		}
	}
}
