package rules

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/yawl-dev/yawl/internal/why/fix"
)

// security returns a container's security context, with the user settings that it inherits.
func (c *container) security() corev1.SecurityContext {
	own, pod := ptr.Deref(c.SecurityContext, corev1.SecurityContext{}), ptr.Deref(c.pod.Spec.SecurityContext, corev1.PodSecurityContext{})
	own.RunAsUser, own.RunAsNonRoot = cmp.Or(own.RunAsUser, pod.RunAsUser), cmp.Or(own.RunAsNonRoot, pod.RunAsNonRoot)
	return own
}

func securityOf(c *corev1.Container) *corev1.SecurityContext {
	c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	return c.SecurityContext
}

func podSecurityOf(spec *corev1.PodSpec) *corev1.PodSecurityContext {
	spec.SecurityContext = cmp.Or(spec.SecurityContext, &corev1.PodSecurityContext{})
	return spec.SecurityContext
}

// userOf says whom a container runs as, if that is known and not root.
func (s *Scene) userOf(c *container) string {
	if user := c.security().RunAsUser; user != nil {
		return say("user %s (runAsUser)", strings.TrimPrefix(strconv.FormatInt(*user, 10), "0"))
	}
	if user := s.imageOf(c).User; user != "root" && !strings.HasPrefix(user, "0") {
		return say("user %s (the USER of its image)", user)
	}
	return ""
}

// someUser is neither root nor likely to be anyone else.
const someUser int64 = 65532

var namedUser = lazily(`non-numeric user \(([^)]*)\)`)

var runAsNonRoot = &Rule{
	Name:    "run-as-non-root",
	Doc:     "`runAsNonRoot` is set, and the image's user is root or has no number, or `runAsUser` is 0.",
	AtApply: true,
	check: onContainer(func(p *pass, c *container) {
		security, why := c.security(), ""
		switch named := namedUser().FindStringSubmatch(c.complaint); {
		case !ptr.Deref(security.RunAsNonRoot, false) || c.running():
			return
		case ptr.Deref(security.RunAsUser, -1) == 0:
			why = "runAsUser is 0"
		case named != nil:
			why = fmt.Sprintf("the image %s gives its user by name (%s), which the node cannot check", c.Image, named[1])
		case strings.Contains(c.complaint, "will run as root"):
			why = fmt.Sprintf("the image %s runs as root, and there is no runAsUser", c.Image)
		default:
			return
		}
		p.report(Finding{
			Summary: fmt.Sprintf("Container %s has runAsNonRoot, but %s.", c.Name, why),
			Fix: p.editContainer(c, fix.Advise("Set runAsUser to the number of a user that the image can run as."), func(c *corev1.Container) {
				securityOf(c).RunAsUser = new(someUser)
			}),
		})
	}),
}

var privilegedPort = &Rule{
	Name: "privileged-port",
	Doc:  "A container that is not root, or has dropped NET_BIND_SERVICE, cannot listen below port 1024.",
	check: onOutput(`(?i)(?:bind|listen).*(?:permission denied|EACCES)|(?:permission denied|EACCES).*(?:bind|listen)`, func(p *pass, c *container, evidence string, _ []string) {
		const firstOpen = 1024
		port := find(portsWanted(c, evidence), func(port int32) bool { return port < firstOpen })
		if port == 0 {
			return
		}
		f := Finding{
			Summary:  fmt.Sprintf("Container %s may not listen on port %d: ports below %d need root with NET_BIND_SERVICE.", c.Name, port, firstOpen),
			Evidence: []string{evidence, say("it runs as %s", p.userOf(c)), c.dropped()},
			Fix:      fix.Advise("Listen on a port above 1023, or run as root with the capability NET_BIND_SERVICE."),
		}
		if !c.pod.Spec.HostNetwork {
			advice := fix.Advise("Listen on a port above 1023. Or open the low ports with a sysctl, since NET_BIND_SERVICE alone does not help a user other than root.")
			f.Fix = p.editSpec(c.pod, advice, func(spec *corev1.PodSpec) {
				const name = "net.ipv4.ip_unprivileged_port_start"
				others := where(podSecurityOf(spec).Sysctls, func(s corev1.Sysctl) bool { return s.Name != name })
				spec.SecurityContext.Sysctls = append(others, corev1.Sysctl{Name: name, Value: "0"})
			})
		}
		p.report(f)
	}),
}

func (c *container) dropped() string {
	return say("it drops the capabilities %s", list(ptr.Deref(c.security().Capabilities, corev1.Capabilities{}).Drop))
}

// mountScratch adds the edit that gives a container an emptyDir for the file in a line of evidence.
func (s *Scene) mountScratch(c *container, evidence string, f fix.Fix) fix.Fix {
	folder := path.Dir(fileIn(evidence))
	if systemFolder(folder) && strings.Contains(evidence, "mkdir") {
		folder = path.Clean(fileIn(evidence))
	}
	if systemFolder(folder) {
		return f
	}
	return s.editSpec(c.pod, f, func(spec *corev1.PodSpec) {
		name := fmt.Sprintf("scratch-%d", len(spec.Volumes))
		if target := containerNamed(spec, c.Name); target != nil {
			spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
			target.VolumeMounts = append(target.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: folder})
		}
	})
}

var readOnlyPath = &Rule{
	Name: "read-only-path",
	Doc:  "A container writes under `readOnlyRootFilesystem`, to a `readOnly` mount, or to a ConfigMap or Secret.",
	check: onOutput(`(?i)read-only file ?system|EROFS`, func(p *pass, c *container, evidence string, _ []string) {
		file := fileIn(evidence)
		f := Finding{Likely: c.ended == nil, Evidence: []string{evidence}}
		why := ""
		if mount := mountAt(c, file); mount != nil && file != "" {
			if v := volumeNamed(&c.pod.Spec, mount.Name); v.ConfigMap != nil || v.Secret != nil || v.Projected != nil || v.DownwardAPI != nil {
				why = fmt.Sprintf("that is in volume %s, and a ConfigMap or Secret is always mounted read-only", mount.Name)
				f.Fix = fix.Advise("Write elsewhere, or copy the files to an emptyDir in an init container.")
			} else {
				why = fmt.Sprintf("volume %s is mounted readOnly at %s", mount.Name, mount.MountPath)
				f.Fix = p.editMount(c, mount.MountPath, fix.Advise("Remove readOnly from the mount."), func(m *corev1.VolumeMount) { m.ReadOnly = false })
			}
		} else if ptr.Deref(c.security().ReadOnlyRootFilesystem, false) {
			why = "it has readOnlyRootFilesystem, and no volume there"
			f.Fix = p.mountScratch(c, evidence, fix.Advise("Mount an emptyDir where it writes."))
		} else {
			return
		}
		f.Summary = fmt.Sprintf("Container %s cannot write to %s: %s.", c.Name, cmp.Or(file, "a file"), why)
		p.report(f)
	}),
}

var permissionDenied = &Rule{
	Name: "permission-denied",
	Doc:  "A container's user may not use a file of its image or of a volume, or it lacks a capability.",
	check: onOutput(`(?i)permission denied|EACCES|(operation not permitted|EPERM|are you root)`, func(p *pass, c *container, evidence string, m []string) {
		file, user := fileIn(evidence), p.userOf(c)
		f := Finding{
			Likely:   true,
			Summary:  fmt.Sprintf("Container %s runs as %s, who may not use %s.", c.Name, cmp.Or(user, "the user of its image"), cmp.Or(file, "a file")),
			Evidence: []string{evidence, c.dropped()},
		}
		mount := mountAt(c, file)
		switch {
		case m[1] != "" || user == "" && c.dropped() != "":
			f.Summary = fmt.Sprintf("Container %s lacks a privilege that its program needs.", c.Name)
			f.Evidence = append(f.Evidence, say("it runs as %s", user))
			f.Fix = fix.Advise("Add %s under securityContext.capabilities.add, and run as root.", capabilityFor(evidence))
		case file == "":
			return
		case mount == nil:
			f.Fix = p.mountScratch(c, evidence, fix.Advise("Mount an emptyDir where it writes, or set runAsUser to the user who owns that in the image."))
		case volumeNamed(&c.pod.Spec, mount.Name).HostPath != nil:
			f.Evidence = append(f.Evidence, fmt.Sprintf("that is in the hostPath volume %s, whose owner fsGroup does not change", mount.Name))
			f.Fix = fix.Advise("Change the owner of that folder with chown, on the node or in an init container. Or use a claim.")
		default:
			f.Evidence = append(f.Evidence, fmt.Sprintf("that is in volume %s, which belongs to root", mount.Name))
			if v := volumeNamed(&c.pod.Spec, mount.Name); v.Secret != nil && v.Secret.DefaultMode != nil {
				f.Evidence = append(f.Evidence, fmt.Sprintf("its defaultMode is %#o", *v.Secret.DefaultMode))
			}
			f.Fix = p.editSpec(c.pod, fix.Advise("Set fsGroup, which gives the volumes to a group of that user."), func(spec *corev1.PodSpec) {
				podSecurityOf(spec).FSGroup = cmp.Or(c.security().RunAsUser, new(someUser))
			})
		}
		p.report(f)
	}),
}

// capabilityFor guesses from an error message which capability was missed.
func capabilityFor(message string) string {
	for _, hint := range [][]string{
		{"CHOWN", "chown", "ownership"}, {"SETUID and SETGID", "setuid", "setgid", "setgroups"}, {"NET_RAW", "ping", "raw socket"},
		{"NET_ADMIN", "iptables", "netlink", "sioc", "nft"}, {"SYS_NICE", "nice", "priority"}, {"SYS_TIME", "date", "clock"},
		{"SYS_CHROOT", "chroot"}, {"MKNOD", "mknod"}, {"SYS_ADMIN", "mount", "hostname"},
	} {
		if slices.ContainsFunc(hint[1:], func(word string) bool { return strings.Contains(strings.ToLower(message), word) }) {
			return hint[0]
		}
	}
	return "the capability"
}
