package rules

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A container is one of a pod's, with what is known of how it fares.
type container struct {
	*corev1.Container
	pod    *corev1.Pod
	status corev1.ContainerStatus
	// init is set for one that must end before the others start.
	init bool
	// ended is the run that went wrong, if it has not recovered from that.
	ended *corev1.ContainerStateTerminated
	// uptime is that of the current run.
	uptime time.Duration
	// complaint is what the node says against starting it.
	complaint string
	// output returns its last lines, the latest first and without secrets.
	output func() []string
}

func (c *container) running() bool { return c.status.State.Running != nil }

// unready reports whether it has been running for a moment, and keeps the pod from being ready.
func (c *container) unready() bool {
	return c.running() && (c.init || !c.status.Ready) && c.uptime >= prompt
}

func (c *container) failing() bool { return c.ended != nil || c.unready() }

func (c *container) waiting() string {
	if c.status.State.Waiting == nil {
		return ""
	}
	return c.status.State.Waiting.Reason
}

// blocked reports whether the node has tried to start it, and cannot.
func (c *container) blocked() bool {
	return !slices.Contains([]string{"", "ContainerCreating", "PodInitializing", "CrashLoopBackOff"}, c.waiting())
}

// said returns the last line of its output that matches, and the submatches.
func (c *container) said(pattern *regexp.Regexp) (string, []string) {
	for _, line := range c.output() {
		if m := pattern.FindStringSubmatch(line); m != nil {
			return "its log says: " + line, m
		}
	}
	return "", nil
}

// containersOf returns the containers of a pod that have yet to do their work.
func (s *Scene) containersOf(pod *corev1.Pod) (containers []*container) {
	if terminating(pod) || endedByNode(pod) || pod.Status.Phase == corev1.PodSucceeded {
		return nil
	}
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	for i, spec := range specContainers(&pod.Spec) {
		c := &container{Container: spec, pod: pod, status: find(statuses, func(status corev1.ContainerStatus) bool { return status.Name == spec.Name })}
		sidecar := i < len(pod.Spec.InitContainers) && spec.RestartPolicy != nil
		c.init = i < len(pod.Spec.InitContainers) && !sidecar
		mayEnd := c.init || pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
		state, last := c.status.State, c.status.LastTerminationState.Terminated
		switch {
		case state.Terminated != nil && (state.Terminated.ExitCode == 0 && mayEnd || sidecar && finished(pod)):
			continue
		case state.Running != nil:
			if c.uptime = s.since(state.Running.StartedAt); last != nil && (c.flaps(last) || s.condemned(c)) {
				c.ended = last
			}
		default:
			c.ended = cmp.Or(state.Terminated, last)
		}
		if c.ended != nil && lostTrack(c.ended) && !finished(pod) {
			c.ended = nil
		}
		c.complaint, c.output = s.complaintOf(c), sync.OnceValue(func() []string { return s.outputOf(c) })
		containers = append(containers, c)
	}
	return containers
}

// lostTrack reports whether a run ended with its node, and not by any fault of its own.
func lostTrack(run *corev1.ContainerStateTerminated) bool {
	return run.Reason == "Unknown" || run.Reason == "ContainerStatusUnknown"
}

// flaps reports whether a running container has yet to outlast its last run, which went wrong.
func (c *container) flaps(last *corev1.ContainerStateTerminated) bool {
	const terminated, killed = 143, 137
	stopped := slices.Contains([]int32{0, terminated, killed}, last.ExitCode) && last.Reason != "OOMKilled"
	if stopped && c.status.RestartCount < 2 && c.LivenessProbe == nil && c.StartupProbe == nil {
		return false // as when its node was restarted
	}
	return c.uptime <= min(last.FinishedAt.Sub(last.StartedAt.Time)+2*prompt, 2*overdue) || last.StartedAt.IsZero() && c.uptime <= prompt
}

// condemned reports whether a probe has ended the run that a container's status still shows, as on a busy node.
func (s *Scene) condemned(c *container) bool {
	return (c.LivenessProbe != nil || c.StartupProbe != nil) && slices.ContainsFunc(s.eventsFor(c, "Killing"), func(e *corev1.Event) bool {
		return strings.Contains(e.Message, " probe") && lastSeen(e).After(c.status.State.Running.StartedAt.Time)
	})
}

// eventsFor returns the messages of a container's events with a reason, the newest first.
func (s *Scene) eventsFor(c *container, reason string) []*corev1.Event {
	return where(s.eventsOf(c.pod, reason), func(e *corev1.Event) bool {
		return e.InvolvedObject.FieldPath == "" || strings.HasSuffix(e.InvolvedObject.FieldPath, "{"+c.Name+"}")
	})
}

func (s *Scene) complaintOf(c *container) string {
	var texts []string
	if c.blocked() {
		texts = append(texts, c.status.State.Waiting.Message)
		// Between tries the status may only say that the node backs off.
		if detail := find(s.eventsFor(c, "Failed"), func(e *corev1.Event) bool { return strings.HasPrefix(e.Message, "Failed to pull") }); detail != nil && c.waiting() == "ImagePullBackOff" {
			texts[0] = detail.Message
		}
	}
	if c.ended != nil && (c.ended.Reason == "StartError" || c.ended.Reason == "ContainerCannotRun") {
		texts = append(texts, c.ended.Message)
	}
	if texts = slices.Compact(texts); texts == nil {
		return ""
	}
	// A runtime repeats the command, into which a Secret may have been expanded.
	text, safe := s.Redact(c.pod, strings.Join(texts, "; "))
	if !safe && strings.Contains(strings.Join(commandLine(c.Container), " "), "$(") {
		return withheld
	}
	return text
}

const withheld = "[withheld, since the pod's Secrets could not be read in order to blank them]"

// quote returns text that came out of a pod, if it can be shown.
func (s *Scene) quote(pod *corev1.Pod, text string) string {
	if text, safe := s.Redact(pod, text); safe {
		return strings.TrimSpace(text)
	}
	return withheld
}

func (s *Scene) outputOf(c *container) []string {
	const relevant = 15
	looked := c.running() && s.Asked != nil
	if !c.failing() && !looked || c.complaint != "" {
		return nil
	}
	text := s.Log(c.pod, c.Name, c.running() && c.ended != nil)
	if c.ended != nil && c.ended.Message != "" {
		text += "\n" + s.quote(c.pod, c.ended.Message)
	}
	lines := where(each(strings.Split(text, "\n"), strings.TrimSpace), func(line string) bool {
		return line != "" && !strings.HasPrefix(line, "unable to retrieve container logs")
	})
	slices.Reverse(lines)
	lines = slices.Compact(lines)
	return lines[:min(len(lines), relevant)]
}

func (s *Scene) showCommand(c *container) string {
	return say("the container runs: %s", s.quote(c.pod, strings.Join(commandLine(c.Container), " ")))
}

var alarming = lazily(`(?i)error|fatal|panic|exception|invalid|unrecognized|unknown`)

// lastWords is the end of a container's output, as evidence, with the error that a stack trace or a usage text has pushed out.
func (c *container) lastWords() []string {
	lines := c.output()
	last := slices.Clone(lines[:min(len(lines), 3)])
	if i := slices.IndexFunc(lines, alarming().MatchString); i >= len(last) {
		last = append(last, lines[i])
	}
	words := each(last, func(line string) string { return "log: " + line })
	slices.Reverse(words)
	return words
}

// onOutput makes a check of failing containers whose last lines match.
func onOutput(pattern string, f func(p *pass, c *container, evidence string, match []string)) check {
	compiled := lazily(pattern)
	return onContainer(func(p *pass, c *container) {
		if c.failing() {
			if evidence, match := c.said(compiled()); match != nil {
				f(p, c, evidence, match)
			}
		}
	})
}
