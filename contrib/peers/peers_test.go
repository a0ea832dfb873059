package peers_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/gohard/go-hard/contrib/peers"
	"github.com/gohard/go-hard/hard"
)

func ExampleParse() {
	source, err := peers.Parse("n[01-02]:7000, login", "[::1]")
	if err != nil {
		panic(err)
	}
	fmt.Println(source.Peers(context.Background()))
	// Output: [n01:7000 n02:7000 login:7460 [::1]:7460] <nil>
}

func TestParse(t *testing.T) {
	for text, want := range map[string]hard.Peers{
		"127.0.0.1:7461":          peers.List{"127.0.0.1:7461"},
		"tcp://a:1/":              peers.List{"a:1"},
		"::1":                     peers.List{"[::1]:7460"},
		"[fe80::1%eth0]:9":        peers.List{"[fe80::1%eth0]:9"},
		"n[1,3]:9":                peers.List{"n1:9", "n3:9"},
		"10.0.0.[1-2]":            peers.List{"10.0.0.1:7460", "10.0.0.2:7460"},
		"slurm:7460":              peers.List{"slurm:7460"},
		"DNS://hard.test:7000":    peers.DNS{Name: "hard.test", Port: 7000},
		"dns:///hard.test":        peers.DNS{Name: "hard.test"},
		"srv://_hard._tcp.x.test": peers.SRV{Name: "_hard._tcp.x.test"},
		"slurm":                   peers.Slurm{},
		"slurm://:7001":           peers.Slurm{Port: 7001},
	} {
		if got, err := peers.Parse(text); err != nil || !reflect.DeepEqual(got, peers.All{want}) {
			t.Errorf("%s: got %#v, %v; want %#v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"a:99999": "1 to 65535", "a:": "1 to 65535", "http://a": "expected HOST", "srv://a:1": "expected HOST", "dns://": "expected HOST",
		"n[3-1]": "backwards", "n[1-99999999999]": "limit", "n[1": "brackets", "dns:a:1": "not a host",
	} {
		if _, err := peers.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("n[01-03]:7460,dns://a:1 srv://b slurm [::1]:2")
	f.Fuzz(func(t *testing.T, text string) {
		if source, err := peers.Parse(text); (source == nil) == (err == nil) {
			t.Errorf("got %v and %v", source, err)
		}
	})
}

func expect(t *testing.T, source hard.Peers, want string) {
	t.Helper()
	if got, err := source.Peers(t.Context()); err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}

func TestSlurm(t *testing.T) {
	in := func(env map[string]string) peers.Slurm {
		return peers.Slurm{Port: 9, Getenv: func(name string) string { return env[name] }}
	}
	expect(t, in(map[string]string{"SLURM_JOB_NODELIST": "c[09-10,12],gpu1"}), "[c09:9 c10:9 c12:9 gpu1:9]")
	expect(t, in(map[string]string{"SLURM_NODELIST": "old"}), "[old:9]")
	expect(t, in(map[string]string{"SLURM_JOB_NODELIST": "g1", "SLURM_JOB_NODELIST_HET_GROUP_0": "c[1-2]", "SLURM_JOB_NODELIST_HET_GROUP_1": "g1"}),
		"[c1:9 c2:9 g1:9]")
	if got, _ := in(map[string]string{"SLURM_JOB_NODELIST": "n[1-9000]"}).Peers(t.Context()); len(got) != 256 || got[0] != "n1:9" {
		t.Errorf("a large allocation gave %d addresses", len(got))
	}
	if _, err := (peers.All{in(nil)}).Peers(t.Context()); err == nil || !strings.Contains(err.Error(), "sbatch") {
		t.Errorf("outside an allocation: %v", err)
	}
	expect(t, peers.All{in(nil), peers.List{"a:1", "b:1"}, peers.List{"a:1"}}, "[a:1 b:1]")
}

// A nameServer answers from its records, which are keyed by name and type.
type nameServer struct {
	mu      sync.Mutex
	records map[question][][]byte
}

type question struct {
	name string // as on the wire
	kind uint16
}

const typeA, typeAAAA, typeSRV = 1, 28, 33

func wireName(name string) string {
	var b []byte
	for _, label := range strings.FieldsFunc(name, func(c rune) bool { return c == '.' }) {
		b = append(append(b, byte(len(label))), label...)
	}
	return string(b) + "\x00"
}

func (s *nameServer) add(name string, kind uint16, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := question{wireName(name), kind}
	s.records[q] = append(s.records[q], data)
}

func (s *nameServer) answer(query []byte) []byte {
	const header = 12
	end := header + strings.IndexByte(string(query[header:]), 0) + 1
	q := question{string(query[header:end]), binary.BigEndian.Uint16(query[end:])}
	s.mu.Lock()
	defer s.mu.Unlock()
	reply := []byte{query[0], query[1], 0x85, 0x80, 0, 1, 0, byte(len(s.records[q])), 0, 0, 0, 0}
	reply = append(reply, query[header:end+4]...)
	for _, data := range s.records[q] {
		reply = append(reply, 0xc0, header, 0, byte(q.kind), 0, 1, 0, 0, 0, 5, 0, byte(len(data)))
		reply = append(reply, data...)
	}
	return reply
}

// serve starts a name server on loopback, and returns a resolver that asks no other.
func serve(t *testing.T) (*nameServer, *net.Resolver) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &nameServer{records: make(map[question][][]byte)}
	var running sync.WaitGroup
	running.Go(func() {
		for buffer := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(s.answer(buffer[:n]), from)
		}
	})
	t.Cleanup(func() { _ = conn.Close(); running.Wait() })
	return s, &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", conn.LocalAddr().String())
	}}
}

func TestDNSFollowsTheRecords(t *testing.T) {
	server, resolver := serve(t)
	source := peers.DNS{Name: "hard.test.", Resolver: resolver}
	if _, err := source.Peers(t.Context()); !errors.As(err, new(*net.DNSError)) {
		t.Fatalf("with no records: %v", err)
	}
	server.add("hard.test", typeAAAA, netip.IPv6Loopback().AsSlice())
	server.add("hard.test", typeA, []byte{127, 0, 0, 10})
	server.add("hard.test", typeA, []byte{127, 0, 0, 9})
	expect(t, source, "[127.0.0.9:7460 127.0.0.10:7460 [::1]:7460]")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := source.Peers(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled: %v", err)
	}
}

func TestSRV(t *testing.T) {
	server, resolver := serve(t)
	add := func(name string, priority, weight, port byte, target string) {
		server.add(name, typeSRV, append([]byte{0, priority, 0, weight, 0, port}, wireName(target)...))
	}
	add("_hard._tcp.test", 2, 90, 1, "spare.test")
	add("_hard._tcp.test", 1, 10, 2, "b.test")
	add("_hard._tcp.test", 1, 10, 3, "a.test")
	add("_hard._tcp.test", 1, 50, 4, "heavy.test")
	expect(t, peers.SRV{Name: "_hard._tcp.test.", Resolver: resolver}, "[heavy.test:4 a.test:3 b.test:2 spare.test:1]")

	add("_none._tcp.test", 0, 0, 0, ".")
	if got, err := (peers.SRV{Name: "_none._tcp.test.", Resolver: resolver}).Peers(t.Context()); err == nil {
		t.Errorf("a service that is declared absent gave %v", got)
	}
}
