//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
)

// A job's files, in the order that they appear.
const (
	specFile   = "spec"
	leaseFile  = "lease" // the secret handle
	outputFile = "output"
	pidFile    = "pid"
	exitFile   = "exit"
	resultFile = "result"
)

// wrapper notes the exit status, since a later manager is not the job's parent and cannot
// ask for it. It waits for a line first, so that no job runs whose pid is not on disk.
const wrapper = `read -r go || exit; exit=$1; shift; "$@"; echo $? >"$exit"`

// A queue is a folder with a numbered folder for each job.
type queue string

type job struct {
	number int
	dir    string
}

type spec struct {
	Request string
	Command []string
	Dir     string
}

func (q queue) job(number int) job {
	dir, _ := filepath.Abs(filepath.Join(string(q), strconv.Itoa(number)))
	return job{number, dir}
}

// submit moves a finished folder to the first free number, so submitters need no lock.
func (q queue) submit(request string, command []string) (job, error) {
	if _, err := query.Parse(request); err != nil {
		return job{}, err
	}
	here, err := os.Getwd()
	if err = errors.Join(err, os.MkdirAll(string(q), 0o700)); err != nil {
		return job{}, err
	}
	var draft job
	if draft.dir, err = os.MkdirTemp(string(q), "new"); err != nil {
		return job{}, err
	}
	text, err := json.Marshal(spec{request, command, here})
	if err = errors.Join(err, draft.write(specFile, string(text))); err != nil {
		return job{}, err
	}
	for j := q.job(1); ; j = q.job(j.number + 1) {
		if err := os.Rename(draft.dir, j.dir); !errors.Is(err, fs.ErrExist) {
			return j, err
		}
	}
}

func (j job) spec() (s spec, err error) {
	err = json.Unmarshal([]byte(j.read(specFile)), &s)
	return s, err
}

func (j job) state() string {
	switch {
	case j.has(resultFile):
		return j.read(resultFile)
	case j.has(leaseFile):
		return "running"
	}
	return "queued"
}

// start runs the job in a process group of its own, pinned if its cores have CPU numbers.
func (j job) start(resources []hard.Resource) error {
	s, err := j.spec()
	if err != nil {
		return err
	}
	var ids, cpus []string
	for _, r := range resources {
		ids = append(ids, r.ID)
		for _, cpu := range r.CPUs {
			cpus = append(cpus, strconv.Itoa(cpu))
		}
	}
	if len(cpus) > 0 {
		s.Command = append([]string{"taskset", "-c", strings.Join(cpus, ",")}, s.Command...)
	}
	output, err := os.Create(j.path(outputFile))
	if err != nil {
		return err
	}
	defer output.Close()
	if err := syscall.Flock(int(output.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	cmd := exec.Command("sh", append([]string{"-c", wrapper, "sh", j.path(exitFile)}, s.Command...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = s.Dir, output, output, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(os.Environ(), "JOB_RESOURCES="+strings.Join(ids, " "))
	gate, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	defer gate.Close()
	if err := cmd.Start(); err != nil {
		return err
	}
	go cmd.Wait() //nolint:errcheck // the wrapper records the status
	if err := j.write(pidFile, strconv.Itoa(cmd.Process.Pid)); err != nil {
		return err
	}
	_, err = gate.Write([]byte("\n"))
	return err
}

// running reports whether any process still has the job's output, and so its lock. A pid
// would not do: after a restart it may be another process's.
func (j job) running() bool {
	output, err := os.Open(j.path(outputFile))
	if err != nil {
		return false
	}
	defer output.Close()
	return syscall.Flock(int(output.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil
}

// kill ends the job's process group, and gives it a moment to go.
func (j job) kill() {
	pid, err := strconv.Atoi(j.read(pidFile))
	if err != nil || pid < 2 || !j.running() {
		return
	}
	_ = syscall.Kill(-pid, syscall.SIGKILL)
	for end := time.Now().Add(time.Second); j.running() && time.Now().Before(end); {
		time.Sleep(glance)
	}
}

func (j job) path(name string) string { return filepath.Join(j.dir, name) }

func (j job) has(name string) bool {
	_, err := os.Stat(j.path(name))
	return err == nil
}

func (j job) read(name string) string {
	text, _ := os.ReadFile(j.path(name))
	return strings.TrimSpace(string(text))
}

// write makes a file appear whole or not at all.
func (j job) write(name, text string) error {
	if err := os.WriteFile(j.path(name+".new"), []byte(text+"\n"), 0o600); err != nil {
		return err
	}
	return os.Rename(j.path(name+".new"), j.path(name))
}
