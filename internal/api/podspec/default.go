package podspec

import (
	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/yawl-dev/yawl/internal/api/rules"
	"github.com/yawl-dev/yawl/internal/api/volumespec"
)

// Default fills in the spec of a pod template.
func Default(spec *corev1.PodSpec) {
	dropAlpha(spec)
	rules.Default(&spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	rules.Default(&spec.DNSPolicy, corev1.DNSClusterFirst)
	rules.Default(&spec.RestartPolicy, corev1.RestartPolicyAlways)
	rules.Default(&spec.SchedulerName, corev1.DefaultSchedulerName)
	rules.DefaultPtr(&spec.SecurityContext, corev1.PodSecurityContext{})
	rules.DefaultPtr(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	rules.RoundResources(spec.Overhead)
	if r := spec.Resources; r != nil {
		rules.RoundResources(r.Limits, r.Requests)
	}
	for _, c := range containers(spec) {
		defaultContainer(c)
	}
	for i := range spec.Volumes {
		defaultVolume(&spec.Volumes[i].VolumeSource)
	}
}

// DefaultPod fills in a pod. It gets more than a template does, because a new
// default in a template would roll out every workload.
func DefaultPod(pod *corev1.Pod) {
	spec := &pod.Spec
	Default(spec)
	rules.DefaultPtr(&spec.EnableServiceLinks, corev1.DefaultEnableServiceLinks)
	if *spec.TerminationGracePeriodSeconds < 0 {
		spec.TerminationGracePeriodSeconds = new(int64(1))
	}
	for at, c := range containers(spec) {
		if at.list == ephemeralContainers {
			continue
		}
		rules.DefaultResources(&c.Resources.Requests, c.Resources.Limits, nil)
		if spec.HostNetwork {
			for i := range c.Ports {
				rules.Default(&c.Ports[i].HostPort, c.Ports[i].ContainerPort)
			}
		}
	}
	defaultPodResources(pod)
}

// defaultPodResources completes the pod-level resources from those of the containers.
func defaultPodResources(pod *corev1.Pod) {
	r := pod.Spec.Resources
	if r == nil || len(r.Limits)+len(r.Requests) == 0 {
		return
	}
	var options resourcehelper.PodResourcesOptions
	rules.DefaultResources(&r.Limits, resourcehelper.AggregateContainerLimits(pod, options), func(name corev1.ResourceName) bool {
		_, requested := r.Requests[name]
		return rules.IsHugePages(name) && !requested
	})
	if len(r.Limits) == 0 {
		return
	}
	rules.DefaultResources(&r.Requests, resourcehelper.AggregateContainerRequests(pod, options), func(name corev1.ResourceName) bool {
		return name == corev1.ResourceCPU || name == corev1.ResourceMemory
	})
	rules.DefaultResources(&r.Requests, r.Limits, resourcehelper.IsSupportedPodLevelResource)
}

func defaultContainer(c *corev1.Container) {
	defaultPullPolicy(&c.ImagePullPolicy, c.Image)
	rules.Default(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	rules.Default(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	rules.RoundResources(c.Resources.Limits, c.Resources.Requests)
	for i := range c.Ports {
		rules.Default(&c.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, env := range c.Env {
		if from := env.ValueFrom; from != nil {
			defaultFieldRef(from.FieldRef)
			if from.FileKeyRef != nil {
				rules.DefaultPtr(&from.FileKeyRef.Optional, false)
			}
		}
	}
	for _, p := range probes(c) {
		rules.Default(&p.TimeoutSeconds, 1)
		rules.Default(&p.PeriodSeconds, 10)
		rules.Default(&p.SuccessThreshold, 1)
		rules.Default(&p.FailureThreshold, 3)
		if p.GRPC != nil {
			rules.DefaultPtr(&p.GRPC.Service, "")
		}
	}
	for get := range httpGets(c) {
		rules.Default(&get.Path, "/")
		rules.Default(&get.Scheme, corev1.URISchemeHTTP)
	}
}

// defaultPullPolicy pulls each time only an image that follows "latest", by name or by omission.
func defaultPullPolicy(policy *corev1.PullPolicy, image string) {
	if *policy != "" {
		return
	}
	*policy = corev1.PullIfNotPresent
	if name, err := reference.ParseNormalizedNamed(image); err == nil {
		if tagged, ok := reference.TagNameOnly(name).(reference.Tagged); ok && tagged.Tag() == "latest" {
			*policy = corev1.PullAlways
		}
	}
}

func defaultFieldRef(ref *corev1.ObjectFieldSelector) {
	if ref != nil {
		rules.Default(&ref.APIVersion, "v1")
	}
}

func defaultVolume(v *corev1.VolumeSource) {
	rules.Default(v, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	volumespec.DefaultInline(v)
	if v.Secret != nil {
		rules.DefaultPtr(&v.Secret.DefaultMode, corev1.SecretVolumeSourceDefaultMode)
	}
	if v.ConfigMap != nil {
		rules.DefaultPtr(&v.ConfigMap.DefaultMode, corev1.ConfigMapVolumeSourceDefaultMode)
	}
	if v.DownwardAPI != nil {
		rules.DefaultPtr(&v.DownwardAPI.DefaultMode, corev1.DownwardAPIVolumeSourceDefaultMode)
	}
	if v.Projected != nil {
		rules.DefaultPtr(&v.Projected.DefaultMode, corev1.ProjectedVolumeSourceDefaultMode)
		for _, source := range v.Projected.Sources {
			if token := source.ServiceAccountToken; token != nil {
				rules.DefaultPtr(&token.ExpirationSeconds, 3600)
			}
		}
	}
	for file := range downwardFiles(v) {
		defaultFieldRef(file.FieldRef)
	}
	if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
		volumespec.DefaultClaim(&v.Ephemeral.VolumeClaimTemplate.Spec)
	}
	if v.Image != nil {
		defaultPullPolicy(&v.Image.PullPolicy, v.Image.Reference)
	}
}
