//go:build linux

package runtime

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/moby/sys/userns"
	corev1 "k8s.io/api/core/v1"
)

// Handlers are the OCI runtimes that yawl can use, best first. A RuntimeClass names one as its handler.
var Handlers = []string{"crun", "runc"}

type program struct {
	name, path, version string
	seccomp, appArmor   bool
	// isRunc is false for another runtime that is installed under that name.
	isRunc bool
}

// Find returns the name of the runtime that containers use by default: the best that suits this host.
func Find() (string, error) {
	problem := errors.New("there is no container runtime on PATH: install crun or runc (for example `apt install runc`), or use --no-node")
	for _, name := range Handlers {
		if _, err := exec.LookPath(name); err != nil {
			continue
		}
		if problem = unsuited(name); problem == nil {
			return name, nil
		}
	}
	return "", problem
}

// unsuited tells why a runtime would refuse every container.
func unsuited(name string) error {
	controllers, _ := os.ReadFile("/sys/fs/cgroup/unified/cgroup.controllers") // only a hybrid host has this
	if name == "crun" && len(bytes.TrimSpace(controllers)) > 0 {
		return errors.New("crun does not run where cgroups v1 and v2 both have controllers, as on this host: install runc, or boot with cgroup v2 alone")
	}
	return nil
}

func inspect(name string) (program, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return program{}, fmt.Errorf("the runtime %s is not on the node's PATH: install it", name)
	}
	if err := unsuited(name); err != nil {
		return program{}, err
	}
	out, err := exec.Command(path, "--version").Output()
	words := strings.Fields(string(out)) // "crun version 1.27 ..."
	if err != nil || len(words) < 3 {
		return program{}, fmt.Errorf("`%s --version` does not work (%v): reinstall it", path, err) //nolint:errorlint // err may be nil
	}
	// crun would silently go without a confinement that it was not built for.
	return program{
		name: name, path: path, version: words[2], isRunc: name == "runc" && words[0] == name,
		seccomp:  slices.Contains(words, "+SECCOMP") || slices.Contains(words, "libseccomp:"),
		appArmor: slices.Contains(words, "+APPARMOR") || name == "runc",
	}, nil
}

// defaultProgram is the preferred one, or the next if that is broken.
func (r *Runtime) defaultProgram(preferred string) (program, error) {
	p, problem := r.programs[preferred]()
	if problem == nil {
		return p, nil
	}
	for _, name := range Handlers {
		if p, err := r.programs[name](); err == nil {
			return p, nil
		}
	}
	return program{}, problem
}

// Offered lists the handlers whose programs are on PATH. The one without a name is the default.
func (r *Runtime) Offered() []corev1.NodeRuntimeHandler {
	features := &corev1.NodeRuntimeHandlerFeatures{RecursiveReadOnlyMounts: new(true), UserNamespaces: new(!userns.RunningInUserNS())}
	offered := []corev1.NodeRuntimeHandler{{Features: features}}
	for _, name := range Handlers {
		if _, err := exec.LookPath(name); err == nil {
			offered = append(offered, corev1.NodeRuntimeHandler{Name: name, Features: features})
		}
	}
	return offered
}
