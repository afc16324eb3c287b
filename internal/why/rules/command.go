package rules

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/why/fix"
)

var (
	wholeLine      = lazily(`^\S+ [^/]*( |$)`)
	noProgram      = lazily(`(?i)executable file .*not found|exec.*no such file or directory|exec.*permission denied|open executable|exec.*is a directory`)
	shellNoProgram = lazily(`([^\s:]+): (?:command )?not found$|^exec ([^\s:]+): no such file or directory`)
)

var commandNotFound = &Rule{
	Name: "command-not-found",
	Doc:  "A container's program is not in its image: the command is one word with spaces, `args` took its place, a mount hides it, or the image lacks it.",
	check: onContainer(func(p *pass, c *container) {
		unsplit := planned(c.pod) && len(c.Command) == 1 && wholeLine().MatchString(c.Command[0])
		if c.ended == nil && !c.blocked() && !unsplit {
			return
		}
		if !noProgram().MatchString(c.complaint) && !unsplit {
			if evidence, m := c.said(shellNoProgram()); m != nil && c.ended != nil && (c.ended.ExitCode == 127 || m[2] != "") {
				f := Finding{
					Summary:  fmt.Sprintf("Container %s runs %s, which the image %s does not have.", c.Name, cmp.Or(m[1], m[2]), c.Image),
					Evidence: []string{evidence, fmt.Sprintf("exit code %d", c.ended.ExitCode), hiddenBy(c, cmp.Or(m[1], m[2]))},
					Fix:      fix.Advise("Correct the command, or use an image that has it."),
				}
				if strings.Contains(cmp.Or(m[1], m[2]), "/") {
					f.Fix.Advice += " If the file is there, then its interpreter is not, or its lines end in CRLF."
				}
				p.report(f)
			}
			return
		}
		image := p.imageOf(c)
		words := c.Command
		if words == nil {
			words = slices.Concat(image.Entrypoint, c.Args)
		}
		if len(words) == 0 {
			words = append(image.Cmd, "its command")
		}
		program := p.quote(c.pod, words[0])
		f := Finding{
			Summary:  fmt.Sprintf("Container %s runs %s, which the image %s does not have, or not as a program.", c.Name, program, c.Image),
			Evidence: []string{c.complaint, hiddenBy(c, words[0])},
			Fix:      fix.Advise("Correct the command, or use an image that has it."),
		}
		switch {
		case strings.Contains(words[0], " ") && commandLine(c.Container) != nil && commandLine(c.Container)[0] == words[0]:
			f.Summary = fmt.Sprintf("The command of container %s is the single word %q. No shell splits it, so all of it is taken for the name of a program.", c.Name, program)
			f.Fix = p.editContainer(c, fix.Advise("Give each word its own item in the list, or run it with sh -c."), func(c *corev1.Container) {
				c.Command, c.Args = []string{"sh", "-c", strings.Join(commandLine(c), " ")}, nil
			})
		case c.Command == nil && c.Args != nil && strings.HasPrefix(c.Args[0], "-") && strings.Contains(c.complaint, c.Args[0]):
			f.Summary = fmt.Sprintf("Container %s has args but no command, and the image has no entrypoint. So args replace its CMD, and %s is taken for the program.", c.Name, c.Args[0])
			if f.Fix = fix.Advise("Set command to the program."); image.Cmd != nil {
				f.Fix = p.editContainer(c, f.Fix, func(c *corev1.Container) { c.Command = image.Cmd[:1] })
			}
		case f.Evidence[1] != "" && !strings.Contains(strings.ToLower(c.complaint), "permission denied") && path.Base(words[0]) != "bash":
			f.Summary, f.Evidence = fmt.Sprintf("Container %s cannot find its program %s: %s.", c.Name, program, f.Evidence[1]), f.Evidence[:1]
			for _, file := range where(p.mountedFiles(c), func(f mountedFile) bool { return path.Dir(f.path) == path.Dir(words[0]) }) {
				f.Evidence = append(f.Evidence, "the volume has "+file.path)
			}
			f.Fix = fix.Advise("Mount the volume elsewhere, or single files of it with subPath. If the program should be in the volume, correct its name.")
		case path.Base(words[0]) == "bash" && c.Command != nil:
			f.Fix = p.editContainer(c, fix.Advise("Use sh, since the image has no bash."), func(c *corev1.Container) {
				c.Command = append([]string{"sh"}, c.Command[min(len(c.Command), 1):]...)
			})
		case strings.Contains(strings.ToLower(c.complaint), "permission denied"):
			f.Summary = fmt.Sprintf("Container %s runs %s, which is not executable.", c.Name, program)
			if f.Fix = fix.Advise("Make it executable in the image, or run it with sh."); mountAt(c, words[0]) != nil {
				f.Fix = p.editSpec(c.pod, fix.Advise("Give its volume the defaultMode 0755."), func(spec *corev1.PodSpec) {
					if v := volumeNamed(spec, mountAt(c, words[0]).Name); v.ConfigMap != nil {
						v.ConfigMap.DefaultMode = new(int32(0o755))
					} else if v.Secret != nil {
						v.Secret.DefaultMode = new(int32(0o755))
					}
				})
				f.Evidence[1] = fmt.Sprintf("it is in volume %s, and the files of a ConfigMap or Secret have the mode 0644 by default", mountAt(c, words[0]).Name)
			}
		}
		p.report(f)
	}),
}

var shellArguments = &Rule{
	Name: "shell-arguments",
	Doc:  "A shell gets its script as several items of the list, of which it runs only the first, or gets it without `-c`.",
	check: onContainer(func(p *pass, c *container) {
		words := commandLine(c.Container)
		if c.ended == nil && !planned(c.pod) || len(words) < 2 || !slices.Contains([]string{"sh", "bash", "ash", "dash"}, path.Base(words[0])) {
			return
		}
		spaced := func(word string) bool { return strings.Contains(word, " ") }
		var summary, script string
		switch {
		case len(words) == 2 && wholeLine().MatchString(words[1]):
			summary, script = fmt.Sprintf("Container %s runs %s without -c, so that takes %q for the name of a file.", c.Name, words[0], p.quote(c.pod, words[1])), words[1]
		case len(words) < 4 || words[1] != "-c" || positional().MatchString(words[2]) || words[3] == "--" || spaced(words[2]) && !spaced(words[3]):
			return
		default:
			summary = fmt.Sprintf("Container %s runs only %q: %s -c takes one item of the list as its script, and not the %q after it.",
				c.Name, p.quote(c.pod, words[2]), words[0], p.quote(c.pod, strings.Join(words[3:], " ")))
			if script = strings.Join(words[2:], " "); spaced(words[2]) {
				script = strings.Join(words[2:], "\n")
			}
		}
		p.report(Finding{
			Summary: summary, Evidence: c.lastWords(),
			Fix: p.editContainer(c, fix.Advise("Give the whole script as one item after -c."), func(c *corev1.Container) {
				c.Command, c.Args = []string{words[0], "-c", script}, nil
			}),
		})
	}),
}

var positional = lazily(`\$\{?[\d@*]`)

var hookFails = &Rule{
	Name: "hook-fails",
	Doc:  "A container is killed because its `postStart` hook fails.",
	check: onContainer(func(p *pass, c *container) {
		if c.Lifecycle == nil || c.Lifecycle.PostStart == nil || c.status.Ready {
			return
		}
		events := p.eventsFor(c, "FailedPostStartHook")
		if events == nil || c.running() && c.ended == nil && p.since(lastSeen(events[0])) > c.uptime {
			return
		}
		f := Finding{
			Summary:  fmt.Sprintf("The postStart hook of container %s fails, and the node kills the container for that.", c.Name),
			Evidence: []string{p.quote(c.pod, events[0].Message), c.complaint},
			Fix:      fix.Advise("Correct or remove lifecycle.postStart. It runs as soon as the container starts, so it must wait for what it needs."),
		}
		if hook := c.Lifecycle.PostStart.Exec; hook != nil {
			f.Evidence = append(f.Evidence, "the hook runs: "+p.quote(c.pod, strings.Join(hook.Command, " ")))
		}
		p.report(f)
	}),
}

var startFailed = &Rule{
	Name: "start-failed",
	Doc:  "The node or its runtime refuses a container for another reason.",
	check: onContainer(func(p *pass, c *container) {
		if c.complaint != "" && !p.mended(c.pod, c.complaint) {
			p.report(Finding{
				Summary:  fmt.Sprintf("Node %s cannot start container %s.", c.pod.Spec.NodeName, c.Name),
				Evidence: []string{c.complaint}, Fix: fix.Advise("Mend what that message names."),
			})
		}
	}),
}

var initNeverEnds = &Rule{
	Name: "init-never-ends",
	Doc:  "An init container keeps running, so the others never start.",
	check: onContainer(func(p *pass, c *container) {
		if !c.init || !c.unready() || c.ended != nil {
			return
		}
		sockets, _ := p.listening(c)
		server := serves(c.Container) || sockets != nil
		if !server && c.uptime < overdue || !loops(c.Container) && sockets == nil && portsServed(c.Container) == nil && c.uptime < slow {
			return
		}
		f := Finding{
			Shallow: true, Likely: true, Evidence: c.lastWords(),
			Summary: fmt.Sprintf("Init container %s keeps running, and the other containers start only when it has ended.", c.Name),
			Fix:     fix.Advise("Find out from its log what it waits for."),
		}
		if server {
			f.Fix = p.editContainer(c, fix.Advise("If it is meant to stay, make it a sidecar with restartPolicy Always."), func(c *corev1.Container) {
				c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			})
		}
		p.report(f)
	}),
}

var exitsAtOnce = &Rule{
	Name: "exits-successfully",
	Doc:  "A container ends with code 0 where it must keep running: it is a task, a shell with no input, or a server that goes to the background.",
	check: onContainer(func(p *pass, c *container) {
		if c.ended == nil || c.ended.ExitCode != 0 || c.status.RestartCount == 0 && p.since(c.ended.FinishedAt) < prompt {
			return
		}
		f := Finding{
			Summary:  fmt.Sprintf("Container %s ends with exit code 0 (Completed), and restartPolicy Always starts it again and again.", c.Name),
			Evidence: c.lastWords(),
			Fix:      fix.Advise("Give it a command that keeps running in the foreground, as a server does with an option like httpd -f. For a task that is meant to end, use a Job."),
		}
		if image := p.imageOf(c); commandLine(c.Container) == nil {
			f.Evidence = append(f.Evidence, "it has no command, so it runs that of its image"+say(": %s", strings.Join(slices.Concat(image.Entrypoint, image.Cmd), " ")))
		} else if c.Command != nil && image.Entrypoint != nil {
			f.Evidence = append(f.Evidence, "its command replaces the image's entrypoint: "+strings.Join(image.Entrypoint, " "))
		}
		f.Evidence = append(f.Evidence, p.showCommand(c))
		p.report(f)
	}),
}

var crashes = &Rule{
	Name: "crashes",
	Doc:  "A container's program fails for a reason of its own. Its exit code and last lines are shown.",
	check: onContainer(func(p *pass, c *container) {
		if c.ended == nil || c.ended.ExitCode == 0 || c.blocked() {
			return
		}
		signals := map[int32]string{132: "SIGILL", 134: "SIGABRT", 137: "SIGKILL", 139: "SIGSEGV", 143: "SIGTERM"}
		f := Finding{
			Shallow: true, Likely: true, Evidence: c.lastWords(),
			Summary: fmt.Sprintf("Container %s fails with exit code %d%s. No rule knows the reason, which is probably in the program or its settings.",
				c.Name, c.ended.ExitCode, say(" (%s)", signals[c.ended.ExitCode])),
			Fix: fix.Advise("Read the whole log, with kubectl logs -n %s %s -c %s.", c.pod.Namespace, c.pod.Name, c.Name),
		}
		if image := p.imageOf(c); c.Command != nil && image.Entrypoint != nil {
			f.Evidence = append(f.Evidence, "its command replaces the image's entrypoint: "+strings.Join(image.Entrypoint, " "))
		}
		p.report(f)
	}),
}
