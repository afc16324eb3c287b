package rules

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

var (
	noProgram      = lazily(`(?i)executable file .*not found|exec.*no such file or directory|exec.*permission denied|open executable|exec.*is a directory`)
	shellNoProgram = lazily(`([^\s:]+): (?:command )?not found$|^exec ([^\s:]+): no such file or directory`)
)

var commandNotFound = &Rule{
	Name: "command-not-found",
	Doc:  "A container's program is not in its image: the command is one word with spaces, `args` took its place, a mount hides it, or the image lacks it.",
	check: onContainer(func(p *pass, c *container) {
		if c.ended == nil && !c.blocked() {
			return
		}
		if !noProgram().MatchString(c.complaint) {
			if evidence, m := c.said(shellNoProgram()); m != nil && c.ended != nil && (c.ended.ExitCode == 127 || m[2] != "") {
				p.report(Finding{
					Summary:  fmt.Sprintf("Container %s runs %s, which the image %s does not have.", c.Name, cmp.Or(m[1], m[2]), c.Image),
					Evidence: []string{evidence, fmt.Sprintf("exit code %d", c.ended.ExitCode), hiddenBy(c, cmp.Or(m[1], m[2]))},
					Fix:      fix.Advise("Correct the command, or use an image that has it. If the file is there, then its interpreter is not, or its lines end in CRLF."),
				})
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
				f.Evidence = f.Evidence[:1]
			}
		}
		p.report(f)
	}),
}

// mountAt returns the innermost mount that has a path, or nil.
func mountAt(c *container, file string) (inner *corev1.VolumeMount) {
	for i, mount := range c.VolumeMounts {
		if strings.HasPrefix(file+"/", strings.TrimSuffix(mount.MountPath, "/")+"/") && (inner == nil || len(mount.MountPath) > len(inner.MountPath)) {
			inner = &c.VolumeMounts[i]
		}
	}
	return inner
}

func volumeNamed(spec *corev1.PodSpec, name string) corev1.Volume {
	return find(spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })
}

// hiddenBy says which mount hides a file of the image, if any may.
func hiddenBy(c *container, file string) string {
	mount := mountAt(c, file)
	if mount == nil && !strings.Contains(file, "/") {
		mount = cmp.Or(mountAt(c, "/bin"), mountAt(c, "/usr/bin"), mountAt(c, "/usr/local/bin"))
	}
	if mount == nil {
		return ""
	}
	return fmt.Sprintf("volume %s is mounted at %s, and hides all that the image has there", mount.Name, mount.MountPath)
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

var injectedURL = lazily(`(?:tcp|udp)://[\d.]+:\d+`)

var injectedEnvironment = &Rule{
	Name: "injected-environment",
	Doc:  "A Service's name gives every pod a variable like `DB_PORT=tcp://10.96.0.7:5432`, which the program takes for a setting of its own.",
	check: onOutput(`(?:tcp|udp)://([\d.]+):\d+|\b([A-Z][A-Z0-9_]*)_PORT\b`, func(p *pass, c *container, evidence string, m []string) {
		if links := c.pod.Spec.EnableServiceLinks; links != nil && !*links || c.ended == nil {
			return
		}
		for _, service := range all[*corev1.Service](p.Scene, c.pod.Namespace) {
			variable := strings.ToUpper(strings.ReplaceAll(service.Name, "-", "_")) + "_PORT"
			own := slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == variable })
			named := m[2]+"_PORT" == variable || service.Spec.ClusterIP != "" && strings.Contains(evidence, "://"+service.Spec.ClusterIP+":")
			if own || !named || headless(service) || len(service.Spec.Ports) == 0 {
				continue
			}
			p.report(Finding{
				Via: via(service), Likely: !injectedURL().MatchString(evidence),
				Summary: fmt.Sprintf("Because Service %s exists, container %s gets the variable %s=tcp://%s:%d, and its program takes that for a setting of its own.",
					service.Name, c.Name, variable, service.Spec.ClusterIP, service.Spec.Ports[0].Port),
				Evidence: []string{evidence},
				Fix:      p.editSpec(c.pod, fix.Advise("Set enableServiceLinks to false, or rename the Service."), func(spec *corev1.PodSpec) { spec.EnableServiceLinks = new(false) }),
			})
			return
		}
	}),
}

var unexpandedVariable = &Rule{
	Name: "unexpanded-variable",
	Doc:  "A program was given the name of a variable in place of its value: the syntax needs a shell, or the variable is defined later or not at all.",
	check: onOutput(`\$(?:\((\w+)\)|\{?([A-Z_][A-Z0-9_]*)\}?)`, func(p *pass, c *container, evidence string, m []string) {
		if !strings.Contains(settingsText(c.Container), m[0]) {
			return
		}
		variable, defined := cmp.Or(m[1], m[2]), each(c.Env, func(v corev1.EnvVar) string { return v.Name })
		replace := func(with string) func(*corev1.Container) {
			return func(c *corev1.Container) {
				for _, text := range settings(c) {
					*text = strings.ReplaceAll(*text, m[0], "$("+with+")")
				}
			}
		}
		f := Finding{Evidence: []string{evidence}, Fix: fix.Advise("Define %s in env.", variable)}
		why := "the container has no such variable"
		switch meant := nearest(variable, defined); {
		case slices.Contains(defined, variable) && m[1] == "":
			why = fmt.Sprintf("no shell reads it, and Kubernetes expands only $(%s)", variable)
			f.Fix = p.editContainer(c, fix.Advise("Write %s in round brackets.", variable), replace(variable))
		case slices.Contains(defined, variable):
			why = "a variable can use only those that are defined before it"
			f.Fix = fix.Advise("Move %s up in env, before the variable that uses it.", variable)
		case meant != "":
			why += ", only " + meant
			f.Fix = p.editContainer(c, fix.Advise("Use %s.", meant), replace(meant))
		}
		f.Summary = fmt.Sprintf("Container %s got the text %s in place of a value: %s.", c.Name, m[0], why)
		p.report(f)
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
		if !server && c.uptime < overdue || !endless().MatchString(settingsText(c.Container)) && sockets == nil && c.Ports == nil && c.uptime < slow {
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
			Fix:      fix.Advise("Give it a command that keeps running in the foreground. For a task that is meant to end, use a Job."),
		}
		if image := p.imageOf(c); commandLine(c.Container) == nil {
			f.Evidence = append(f.Evidence, "it has no command, so it runs that of its image"+say(": %s", strings.Join(slices.Concat(image.Entrypoint, image.Cmd), " ")))
		} else if c.Command != nil && image.Entrypoint != nil {
			f.Evidence = append(f.Evidence, "its command replaces the image's entrypoint: "+strings.Join(image.Entrypoint, " "))
		}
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
		if _, m := c.said(missingFile()); m != nil {
			file := absolutePath().FindString(m[0])
			f.Evidence = append(f.Evidence, hiddenBy(c, strings.Trim(file, " \t'\"")), p.filesNear(c, strings.Trim(file, " \t'\"")))
		}
		if image := p.imageOf(c); c.Command != nil && image.Entrypoint != nil {
			f.Evidence = append(f.Evidence, "its command replaces the image's entrypoint: "+strings.Join(image.Entrypoint, " "))
		}
		p.report(f)
	}),
}

var (
	missingFile  = lazily(`(?i).*(?:no such file or directory|ENOENT).*`)
	absolutePath = lazily(`(?:^|[\s'"])/[\w./@+-]+`)
)

// filesNear says which mounted keys come near a file that a program missed.
func (s *Scene) filesNear(c *container, file string) string {
	var files []string
	for _, use := range snapshot.Uses(&c.pod.Spec) {
		_, keys := s.keysOf(c.pod.Namespace, use.Secret, *use.Name)
		for _, mount := range where(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == use.Volume && m.SubPath == "" && use.Keys == nil }) {
			files = append(files, each(keys, func(key string) string { return path.Join(mount.MountPath, key) })...)
		}
	}
	return say("the files from its ConfigMaps and Secrets are %s", list(where(files, func(other string) bool {
		return path.Dir(other) == path.Dir(file) || path.Base(other) == path.Base(file)
	})))
}
