//go:build linux

package supervisor

import (
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const recordName = "task.json"

// A record is what the next supervisor needs in order to adopt a task.
type record struct {
	Task   Task     `json:"Task"`
	Status Status   `json:"Status"`
	Self   identity `json:"Self"`
}

// A process is a task in the care of this supervisor.
type process struct {
	bundle   string
	task     Task
	launched chan struct{} // closed once the task runs, or has finished
	finished chan struct{}
	stdio    *stdio

	mu    sync.Mutex
	state Status
	self  identity
}

func newProcess(bundle string, r record) *process {
	return &process{
		bundle: bundle, task: r.Task, state: r.Status, self: r.Self,
		launched: make(chan struct{}), finished: make(chan struct{}),
		stdio: newStdio(r.Task),
	}
}

func (p *process) status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state
}

func (p *process) save() error {
	p.mu.Lock()
	data, err := json.Marshal(record{p.task, p.state, p.self})
	p.mu.Unlock()
	if err != nil {
		return err
	}
	path := filepath.Join(p.bundle, recordName)
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (p *process) run(r *reaper) {
	exited, err := p.launch(r)
	if err != nil {
		p.finish(Status{ExitCode: 128, StartError: err.Error()})
		close(p.launched)
		return
	}
	// Output is read only now, which keeps the complaint of a runtime that failed out of the log.
	p.stdio.copy()
	close(p.launched)
	p.finish(Status{ExitCode: exitCode(<-exited)})
}

func (p *process) launch(r *reaper) (<-chan unix.WaitStatus, error) {
	// With this record on file, no later supervisor starts the task a second time.
	if err := p.save(); err != nil {
		return nil, err
	}
	ends, err := p.stdio.create(p.bundle)
	if err != nil {
		return nil, err
	}
	defer ends.close()

	defer r.launching()()
	began := time.Now()
	pid, err := r.start(p.task, p.bundle, ends.console.flags(), ends.files)
	if err != nil {
		return nil, err
	}
	if p.task.TTY {
		if err := p.stdio.takeTerminal(ends.console); err != nil {
			return nil, err
		}
	}
	p.mu.Lock()
	p.state, p.self = Status{PID: pid, StartedAt: began}, identify(pid)
	p.mu.Unlock()
	if err := p.save(); err != nil {
		slog.Error("cannot record a container, so no other supervisor can adopt it", "id", p.task.ID, "error", err)
	}
	return r.exit(pid), nil
}

// adopt takes over the task of an earlier supervisor.
func adopt(bundle string) (*process, error) {
	data, err := os.ReadFile(filepath.Join(bundle, recordName))
	if err != nil {
		return nil, err
	}
	var r record
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, err
	}
	p := newProcess(bundle, r)
	close(p.launched)
	if r.Status.Finished() {
		close(p.finished)
		return p, nil
	}
	pidfd, err := r.Self.open()
	if err != nil {
		p.finish(Status{Lost: true})
		return p, nil
	}
	if err := p.stdio.reopen(bundle); err != nil {
		slog.Error("cannot read the output of an adopted container", "id", r.Task.ID, "error", err)
	}
	p.stdio.copy()
	go func() {
		defer pidfd.Close()
		status, known := r.Self.wait(pidfd)
		p.finish(Status{ExitCode: exitCode(status), Lost: !known})
	}()
	return p, nil
}

func (p *process) finish(end Status) {
	end.FinishedAt = time.Now()
	p.stdio.close()
	p.mu.Lock()
	end.StartedAt = p.state.StartedAt
	p.state = end
	p.mu.Unlock()
	if err := p.save(); err != nil && !os.IsNotExist(err) {
		slog.Error("cannot record an exit code", "id", p.task.ID, "error", err)
	}
	close(p.finished)
}

func (p *process) signal(sig syscall.Signal) error {
	pidfd, err := p.self.open()
	if err == nil {
		defer pidfd.Close()
		err = unix.PidfdSendSignal(int(pidfd.Fd()), sig, nil, 0)
	}
	if errors.Is(err, unix.ESRCH) {
		return nil
	}
	return err
}
