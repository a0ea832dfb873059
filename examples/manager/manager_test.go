//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gohard/go-hard/hard"
)

// The test's own program is the manager too, so that it can be killed for real.
const asManager = "MANAGER_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asManager) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// A site is a manager's folder, on a host of two cores.
type site struct {
	*testing.T
	dir string
	queue
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{T: t, dir: t.TempDir()}
	s.queue = queue(filepath.Join(s.dir, "jobs"))
	s.must(os.WriteFile(filepath.Join(s.dir, "host.csv"), []byte("host,cores\nlab,2\n"), 0o600))
	t.Cleanup(func() {
		for j := s.job(1); j.has(specFile); j = s.job(j.number + 1) {
			j.kill()
		}
	})
	return s
}

func (s *site) must(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func (s *site) command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	s.must(err)
	cmd := exec.Command(self, append([]string{"-dir", ".", "-system", "host.csv", "-ttl", "3s"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, append(os.Environ(), asManager+"=1"), s.Output()
	return cmd
}

// manage starts a manager, and returns what kills it.
func (s *site) manage() (kill func()) {
	cmd := s.command("run")
	s.must(cmd.Start())
	kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	s.Cleanup(kill)
	return kill
}

// held submits a job that prints its resources and then lasts until a file appears.
func (s *site) held(request, until string) {
	s.must(s.command("submit", request, "sh", "-c", `echo "$JOB_RESOURCES"; until [ -e "$0" ]; do sleep 0.05; done; exit 7`, until).Run())
}

func (s *site) end(until string) { s.must(os.WriteFile(filepath.Join(s.dir, until), nil, 0o600)) }

func (s *site) await(number int, file, prefix string) string {
	s.Helper()
	for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		if text := s.job(number).read(file); strings.HasPrefix(text, prefix) {
			return text
		}
	}
	s.Fatalf("job %d has %q in its %s, want %q", number, s.job(number).read(file), file, prefix)
	return ""
}

func (s *site) listed(want string) {
	s.Helper()
	out, err := s.command("list").Output()
	if s.must(err); string(out) != want {
		s.Fatalf("the list is %q, want %q", out, want)
	}
}

func TestJobsWaitTheirTurn(t *testing.T) {
	s := newSite(t)
	s.held("1 core", "a")
	s.held("3 core", "never")
	s.held("1 core", "a")
	s.held("1 core", "b")
	if s.command("submit", "1 core(", "true").Run() == nil {
		t.Error("a malformed request was queued")
	}
	s.manage()
	if a, b := s.await(1, outputFile, "lab/core/"), s.await(3, outputFile, "lab/core/"); a == b {
		t.Errorf("two jobs have %s", a)
	}
	s.listed("1\trunning\n2\t" + s.await(2, resultFile, "failed: unsatisfiable") + "\n3\trunning\n4\tqueued\n")
	s.end("a")
	s.await(1, resultFile, "exit 7")
	s.await(4, outputFile, "lab/core/")
}

func TestLeasesAreAdoptedAfterAKill(t *testing.T) {
	s := newSite(t)
	s.held("1 core", "long")
	s.held("1 core", "short")
	s.held("1 core", "long")
	kill := s.manage()
	long, short := s.await(1, outputFile, "lab/core/"), s.await(2, outputFile, "lab/core/")
	pid := s.job(1).read(pidFile)
	kill()
	s.end("short")
	s.await(2, exitFile, "7")

	// Job 3 starts when the killed manager's term is over, which job 1's lease has then outlasted.
	s.manage()
	s.await(2, resultFile, "exit 7")
	if got := s.await(3, outputFile, "lab/core/"); got != short {
		t.Errorf("job 3 has %s, want %s, since job 1 has %s", got, short, long)
	}
	s.listed("1\trunning\n2\texit 7\n3\trunning\n")
	if !s.job(1).running() || s.job(1).read(pidFile) != pid {
		t.Error("job 1 did not run on through the restart")
	}
	s.end("long")
	s.await(1, resultFile, "exit 7")
}

func TestAJobWhoseLeaseIsGoneIsKilled(t *testing.T) {
	s := newSite(t)
	s.held("1 core", "never")
	kill := s.manage()
	s.await(1, outputFile, "lab/core/")
	kill()
	s.must(os.RemoveAll(filepath.Join(s.dir, "node")))
	s.manage()
	s.await(1, resultFile, "failed: "+hard.ErrLost.Error())
	if s.job(1).running() {
		t.Error("the job is still running")
	}
}
