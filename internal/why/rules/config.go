package rules

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// needed returns the ConfigMaps and Secrets that a pod cannot start without, unless it has started.
func (p *pass) needed(pod *corev1.Pod) []snapshot.Use {
	if !slices.ContainsFunc(p.containers, func(c *container) bool { return !c.running() && (c.ended == nil || c.blocked()) }) {
		return nil
	}
	return where(snapshot.Uses(&pod.Spec), func(use snapshot.Use) bool { return !use.Optional && *use.Name != "kube-root-ca.crt" })
}

// explainConfig takes the containers that wait for their configuration away from later rules.
func (p *pass) explainConfig() {
	p.containers = where(p.containers, func(c *container) bool { return c.waiting() != "CreateContainerConfigError" })
}

func showUse(use snapshot.Use) string {
	if use.Volume != "" {
		return "volume " + use.Volume
	}
	return "the environment of container " + use.Container
}

// keysOf returns the object that a use names and its keys, or nil.
func (s *Scene) keysOf(namespace string, secret bool, name string) (snapshot.Object, []string) {
	if secret {
		if found := get[*corev1.Secret](s, namespace, name); found != nil {
			return found, sortedKeys(found.Data)
		}
	} else if found := get[*corev1.ConfigMap](s, namespace, name); found != nil {
		return found, append(sortedKeys(found.Data), sortedKeys(found.BinaryData)...)
	}
	return nil, nil
}

var configMissing = &Rule{
	Name: "config-missing",
	Doc:  "A pod names a ConfigMap or Secret that does not exist, has a similar name, is of the other kind, or is in another namespace.",
	check: on(func(p *pass, pod *corev1.Pod) {
		seen := map[string]bool{}
		for _, use := range p.needed(pod) {
			name, report := *use.Name, reportAbsent[*corev1.ConfigMap]
			if use.Secret {
				report = reportAbsent[*corev1.Secret]
			}
			if seen[name] {
				continue
			}
			f := report(p, pod, name, func(spec *corev1.PodSpec, to string) {
				for _, other := range snapshot.Uses(spec) {
					if *other.Name == name && other.Secret == use.Secret {
						*other.Name = to
					}
				}
			})
			if f != nil {
				seen[name] = true
				f.Evidence = append(f.Evidence, "it is needed for "+showUse(use))
				if other, _ := p.keysOf(pod.Namespace, !use.Secret, name); other != nil {
					f.Evidence = append(f.Evidence, fmt.Sprintf("there is %s, which is of the other kind", ref(other)))
				}
				p.explainConfig()
			}
		}
	}),
}

var configKeyMissing = &Rule{
	Name: "config-key-missing",
	Doc:  "A pod asks for a key that its ConfigMap or Secret does not hold.",
	check: on(func(p *pass, pod *corev1.Pod) {
		for _, use := range p.needed(pod) {
			source, keys := p.keysOf(pod.Namespace, use.Secret, *use.Name)
			for _, key := range use.Keys {
				if source == nil || slices.Contains(keys, *key) {
					continue
				}
				f := Finding{
					Via:     via(source),
					Summary: fmt.Sprintf("The pod wants the key %s of %s for %s, but its keys are: %s.", *key, ref(source), showUse(use), orNone(list(keys))),
					Fix:     fix.Advise("Add the key %s to %s, or ask for one that it has.", *key, ref(source)),
				}
				if meant := nearest(*key, keys); meant != "" {
					f.Fix = p.editSpec(pod, fix.Advise("Ask for the key %s.", meant), func(spec *corev1.PodSpec) {
						for _, other := range snapshot.Uses(spec) {
							for _, k := range other.Keys {
								if *other.Name == *use.Name && *k == *key {
									*k = meant
								}
							}
						}
					})
				}
				p.report(f)
				p.explainConfig()
			}
		}
	}),
}

var subPathKey = &Rule{
	Name: "subpath-key",
	Doc:  "A mount's `subPath` is no key of its ConfigMap or Secret, so the container gets an empty folder in place of a file.",
	check: onContainer(func(p *pass, c *container) {
		if !c.failing() && !c.blocked() && !planned(c.pod) {
			return
		}
		for _, mount := range c.VolumeMounts {
			uses := where(snapshot.Uses(&c.pod.Spec), func(use snapshot.Use) bool { return use.Volume == mount.Name })
			if mount.SubPath == "" || len(uses) != 1 || uses[0].Keys != nil {
				continue
			}
			source, keys := p.keysOf(c.pod.Namespace, uses[0].Secret, *uses[0].Name)
			if source == nil || slices.Contains(keys, mount.SubPath) {
				continue
			}
			f := Finding{
				Via: via(source),
				Summary: fmt.Sprintf("Container %s mounts the subPath %s of %s, whose keys are: %s. So %s is an empty folder, and not a file.",
					c.Name, mount.SubPath, ref(source), orNone(list(keys)), mount.MountPath),
				Fix: fix.Advise("Set subPath to one of those keys."),
			}
			if meant := intended(mount.SubPath, keys); meant != "" {
				f.Fix = p.editMount(c, mount.MountPath, fix.Advise("Set subPath to %s.", meant), func(m *corev1.VolumeMount) { m.SubPath = meant })
			}
			p.report(f)
		}
	}),
}

var (
	failedVolume = lazily(`for volume "([^"]+)"`)
	configFault  = lazily(`(?i)(configmap|secret) "[^"]+" not found|non-existent (config|secret) key|couldn't find key`)
)

// mended reports whether a node's complaint is about configuration that can be checked, which other rules have done.
func (s *Scene) mended(pod *corev1.Pod, complaint string) bool {
	return configFault().MatchString(complaint) && knows[*corev1.ConfigMap](s, pod.Namespace) && knows[*corev1.Secret](s, pod.Namespace)
}

var mountFailed = &Rule{
	Name: "setup-failed",
	Doc:  "The node cannot set up a pod's volumes or sandbox, as when a `hostPath` is not what its `type` says.",
	check: on(func(p *pass, pod *corev1.Pod) {
		started := slices.ContainsFunc(p.containers, func(c *container) bool { return c.status.ContainerID != "" || c.blocked() })
		if pod.Status.Phase != corev1.PodPending || started || p.Findings != nil || terminating(pod) {
			return
		}
		event := p.lastEvent(pod, "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "FailedCreatePodContainer", "NetworkNotReady")
		if event == "" || p.mended(pod, event) || strings.Contains(event, "timed out waiting") && p.age(pod) < slow {
			return
		}
		f := Finding{
			Shallow: true, Summary: fmt.Sprintf("Node %s cannot set up the pod.", pod.Spec.NodeName), Evidence: []string{event},
			Fix: fix.Advise("Mend what that message names, in the pod or on the node."),
		}
		if m := failedVolume().FindStringSubmatch(event); m != nil {
			f.Summary = fmt.Sprintf("Node %s cannot mount the volume %s.", pod.Spec.NodeName, m[1])
			named := func(v corev1.Volume) bool { return v.Name == m[1] && v.HostPath != nil && v.HostPath.Type != nil }
			if source := find(pod.Spec.Volumes, named).HostPath; source != nil {
				f.Summary = fmt.Sprintf("The hostPath %s of volume %s is not a %s on node %s.", source.Path, m[1], *source.Type, pod.Spec.NodeName)
				f.Evidence = append(f.Evidence, "the path is looked for on the node, which may be a VM or container and not your machine")
				f.Fix = fix.Advise("Create %s on the node, or correct the path or its type.", source.Path)
				if *source.Type == corev1.HostPathDirectory {
					f.Fix = p.editSpec(pod, f.Fix.And(fix.Advise("DirectoryOrCreate makes an empty one.")), func(spec *corev1.PodSpec) {
						if source := find(spec.Volumes, named).HostPath; source != nil {
							source.Type = new(corev1.HostPathDirectoryOrCreate)
						}
					})
				}
			}
		}
		p.report(f)
	}),
}

// skipped says which of some optional ConfigMaps and Secrets do not exist.
func (s *Scene) skipped(c *container, relevant func(snapshot.Use) bool) (evidence []string) {
	for _, use := range where(snapshot.Uses(&c.pod.Spec), relevant) {
		look := absent[*corev1.ConfigMap]
		if use.Secret {
			look = absent[*corev1.Secret]
		}
		if a := look(s, "", c.pod.Namespace, *use.Name); a != nil && use.Optional {
			evidence = append(evidence, fmt.Sprintf("the optional %s does not exist%s", a.Via[0], say(", and the nearest is %s", a.near)))
		}
	}
	return evidence
}
