package snapshot

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// A Use is a pod's reference to a ConfigMap or a Secret. Name and Keys point
// into the spec, so that a fix can be made by writing through them.
type Use struct {
	Secret   bool
	Name     *string
	Keys     []*string
	Optional bool
	// Paths are where in a volume the Keys are put.
	Paths []string
	// Volume is set for a volume, and Container for the environment.
	Volume, Container string
}

// Uses lists the references in a pod's volumes and environments.
func Uses(spec *corev1.PodSpec) (uses []Use) {
	mounted := func(volume string, secret bool, name *string, items []corev1.KeyToPath, optional *bool) {
		use := Use{Secret: secret, Name: name, Optional: ptr.Deref(optional, false), Volume: volume}
		for i := range items {
			use.Keys, use.Paths = append(use.Keys, &items[i].Key), append(use.Paths, items[i].Path)
		}
		uses = append(uses, use)
	}
	for _, v := range spec.Volumes {
		switch {
		case v.ConfigMap != nil:
			mounted(v.Name, false, &v.ConfigMap.Name, v.ConfigMap.Items, v.ConfigMap.Optional)
		case v.Secret != nil:
			mounted(v.Name, true, &v.Secret.SecretName, v.Secret.Items, v.Secret.Optional)
		case v.Projected != nil:
			for _, source := range v.Projected.Sources {
				if from := source.ConfigMap; from != nil {
					mounted(v.Name, false, &from.Name, from.Items, from.Optional)
				}
				if from := source.Secret; from != nil {
					mounted(v.Name, true, &from.Name, from.Items, from.Optional)
				}
			}
		}
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			uses = append(uses, environmentUses(&containers[i])...)
		}
	}
	return uses
}

func environmentUses(c *corev1.Container) (uses []Use) {
	add := func(secret bool, name *string, optional *bool, keys ...*string) {
		uses = append(uses, Use{Secret: secret, Name: name, Keys: keys, Optional: ptr.Deref(optional, false), Container: c.Name})
	}
	for _, source := range c.EnvFrom {
		if from := source.ConfigMapRef; from != nil {
			add(false, &from.Name, from.Optional)
		}
		if from := source.SecretRef; from != nil {
			add(true, &from.Name, from.Optional)
		}
	}
	for _, variable := range c.Env {
		source := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
		if from := source.ConfigMapKeyRef; from != nil {
			add(false, &from.Name, from.Optional, &from.Key)
		}
		if from := source.SecretKeyRef; from != nil {
			add(true, &from.Name, from.Optional, &from.Key)
		}
	}
	return uses
}
