package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// A probe is one of a container's, with what it aims at.
type probe struct {
	*corev1.Probe
	kind string // as in "readiness"
	// port is nil for a command.
	port *intstr.IntOrString
	host string
	// failures are the messages of its events, the newest first, if it is failing.
	failures []string
}

func probesOf(c *corev1.Container) (probes []*probe) {
	for _, p := range []*probe{{Probe: c.StartupProbe, kind: "startup"}, {Probe: c.LivenessProbe, kind: "liveness"}, {Probe: c.ReadinessProbe, kind: "readiness"}} {
		switch {
		case p.Probe == nil:
			continue
		case p.HTTPGet != nil:
			p.port, p.host = &p.HTTPGet.Port, p.HTTPGet.Host
		case p.TCPSocket != nil:
			p.port, p.host = &p.TCPSocket.Port, p.TCPSocket.Host
		case p.GRPC != nil:
			p.port = new(intstr.FromInt32(p.GRPC.Port))
		}
		probes = append(probes, p)
	}
	return probes
}

// number is the port that a probe aims at, or 0.
func (p *probe) number(c *corev1.Container) int32 {
	switch {
	case p.Exec != nil:
		command := strings.Join(p.Exec.Command, " ")
		if m := localAddress().FindStringSubmatch(command); m != nil {
			return cmp.Or(portsIn([][]string{m[1:]})...)
		} else if strings.Contains(command, "http://localhost") || strings.Contains(command, "http://127.0.0.1") {
			return 80
		}
		return 0
	case p.port == nil:
		return 0
	case p.port.Type == intstr.Int:
		return p.port.IntVal
	}
	return find(c.Ports, func(port corev1.ContainerPort) bool { return port.Name == p.port.StrVal }).ContainerPort
}

func (p *probe) aim(port intstr.IntOrString) {
	if p.Exec != nil {
		old := regexp.MustCompile(fmt.Sprintf(`\b%d\b`, p.number(nil)))
		p.Exec.Command = each(p.Exec.Command, func(word string) string { return old.ReplaceAllString(word, port.String()) })
	} else if *p.port = port; p.GRPC != nil {
		p.GRPC.Port = port.IntVal
	}
}

// files returns the paths that a probe looks for.
func (p *probe) files() []string {
	switch {
	case p.HTTPGet != nil:
		return []string{p.HTTPGet.Path}
	case p.Exec != nil && len(p.Exec.Command) > 1:
		return where(pathsIn(strings.Join(p.Exec.Command[1:], " ")), func(file string) bool { return file != "/dev/null" })
	}
	return nil
}

// patience is how long after a container's start a probe gives up.
func (p *probe) patience() time.Duration {
	return time.Duration(p.InitialDelaySeconds+p.PeriodSeconds*(p.FailureThreshold-1)) * time.Second
}

// failedWith returns a failure that matches, or nothing.
func (p *probe) failedWith(pattern *regexp.Regexp) string {
	return find(p.failures, pattern.MatchString)
}

func showProbes(probes []*probe) string {
	return list(each(probes, func(p *probe) string { return p.kind + "Probe" }))
}

// killedBy reports whether a probe ended a container's last run.
func (s *Scene) killedBy(c *container, p *probe) bool {
	return c.ended != nil && slices.ContainsFunc(s.eventsFor(c, "Killing"), func(e *corev1.Event) bool { return strings.Contains(e.Message, "failed "+p.kind+" probe") })
}

// failingProbes returns those that keep a container from being ready, or have killed it or are about to.
func (s *Scene) failingProbes(c *container) []*probe {
	return where(probesOf(c.Container), func(p *probe) bool {
		started := c.status.Started != nil && *c.status.Started
		current := c.running() && (p.kind == "startup" && !started || p.kind == "readiness" && !c.status.Ready || p.kind == "liveness")
		killed := s.killedBy(c, p)
		if !current && !killed {
			return false
		}
		for _, event := range s.eventsFor(c, "Unhealthy") {
			recent := s.since(lastSeen(event)) <= time.Duration(p.PeriodSeconds)*time.Second+prompt
			if strings.HasPrefix(strings.ToLower(event.Message), p.kind) && (killed || recent || p.kind != "liveness") {
				message := strings.TrimSpace(event.Message)
				if p.Exec != nil {
					message = s.quote(c.pod, message)
				}
				p.failures = append(p.failures, message)
			}
		}
		return p.failures != nil
	})
}

// onProbe makes a check of a container's failing probes, until one is explained.
func onProbe(f func(p *pass, c *container, failing *probe)) check {
	return onContainer(func(p *pass, c *container) {
		found := len(p.Findings)
		for _, failing := range p.failingProbes(c) {
			if f(p, c, failing); len(p.Findings) > found {
				return
			}
		}
	})
}

// onRefusedProbe is onProbe for those that reach nobody. In a manifest, any may turn out to.
func onRefusedProbe(f func(p *pass, c *container, refused *probe, evidence string)) check {
	return onContainer(func(p *pass, c *container) {
		found := len(p.Findings)
		probes := probesOf(c.Container)
		if !planned(c.pod) {
			// A command need not say why it failed.
			probes = where(p.failingProbes(c), func(p *probe) bool {
				return p.Exec != nil && strings.HasSuffix(p.failures[0], ":") || nobodyHome().MatchString(p.failures[0])
			})
		}
		for _, refused := range where(probes, func(p *probe) bool { return p.number(c.Container) != 0 }) {
			if f(p, c, refused, cmp.Or(refused.failures...)); len(p.Findings) > found {
				return
			}
		}
	})
}

// alongside lets a check see the containers that others of its sort have explained, since each probe may have a fault of its own.
func alongside(inner check) check {
	return check{object: func(p *pass, obj snapshot.Object) {
		open := slices.Clone(p.containers)
		p.containers = append(p.containers, p.misprobed...)
		inner.object(p, obj)
		remains := func(c *container) bool { return slices.Contains(p.containers, c) }
		p.misprobed = append(p.misprobed, slices.DeleteFunc(slices.Clone(open), remains)...)
		p.containers = where(open, remains)
	}}
}

// mendProbes edits each of a container's probes that has a fault, whether or not it has run yet, and names them.
func (s *Scene) mendProbes(c *container, advice fix.Fix, faulty func(*probe) bool, mend func(*probe)) (string, fix.Fix) {
	return showProbes(where(probesOf(c.Container), faulty)), s.editContainer(c, advice, func(c *corev1.Container) {
		for _, p := range where(probesOf(c), faulty) {
			mend(p)
		}
	})
}
