package rules

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// template returns the pod template of a workload, and nil for any other object.
func template(obj snapshot.Object) *corev1.PodTemplateSpec {
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		return &obj.Spec.Template
	case *appsv1.ReplicaSet:
		return &obj.Spec.Template
	case *appsv1.StatefulSet:
		return &obj.Spec.Template
	case *appsv1.DaemonSet:
		return &obj.Spec.Template
	case *batchv1.Job:
		return &obj.Spec.Template
	case *batchv1.CronJob:
		return &obj.Spec.JobTemplate.Spec.Template
	case *corev1.ReplicationController:
		return obj.Spec.Template
	}
	return nil
}

// IsWorkload reports whether an object makes pods.
func IsWorkload(obj snapshot.Object) bool { return template(obj) != nil }

// replicas returns how many pods a workload wants, if it says.
func replicas(obj snapshot.Object) (int32, bool) {
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		return max(ptr.Deref(obj.Spec.Replicas, 1), 0), true
	case *appsv1.ReplicaSet:
		return ptr.Deref(obj.Spec.Replicas, 1), true
	case *appsv1.StatefulSet:
		return ptr.Deref(obj.Spec.Replicas, 1), true
	case *corev1.ReplicationController:
		return ptr.Deref(obj.Spec.Replicas, 1), true
	}
	return 0, false
}

func scaledToZero(obj snapshot.Object) bool {
	n, scales := replicas(obj)
	return scales && n == 0
}

// workloads returns those of a namespace that no other workload controls.
func (s *Scene) workloads(namespace string) []snapshot.Object {
	if s.first("workloads", namespace) {
		for _, kind := range []*snapshot.Kind{
			snapshot.KindOf[*appsv1.Deployment](), snapshot.KindOf[*appsv1.StatefulSet](), snapshot.KindOf[*appsv1.DaemonSet](),
			snapshot.KindOf[*batchv1.CronJob](), snapshot.KindOf[*batchv1.Job](),
			snapshot.KindOf[*appsv1.ReplicaSet](), snapshot.KindOf[*corev1.ReplicationController](),
		} {
			s.tops[namespace] = append(s.tops[namespace], where(s.List(kind, namespace), func(obj snapshot.Object) bool {
				return template(obj) != nil && s.Workload(obj) == nil
			})...)
		}
	}
	return s.tops[namespace]
}

// podOf returns the pod that a workload would make next. It has the workload's name, and shares its template.
func (s *Scene) podOf(workload snapshot.Object) *corev1.Pod {
	owner := ref(workload)
	if s.planned[owner] == nil {
		from := template(workload)
		s.planned[owner] = &corev1.Pod{Spec: from.Spec, ObjectMeta: metav1.ObjectMeta{
			Name: owner.Name, Namespace: owner.Namespace, Labels: from.Labels, Annotations: from.Annotations,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(workload, snapshot.Builtin(owner.Kind).GroupVersionKind)},
		}}
	}
	return s.planned[owner]
}

// Real returns obj, or the workload if obj only stands for the pods of that manifest.
func (s *Scene) Real(obj snapshot.Object) snapshot.Object {
	if owner := s.Workload(obj); owner != nil && s.planned[ref(owner)] == obj {
		return owner
	}
	return obj
}

func (s *Scene) siblings(a, b *corev1.Pod) bool { return s.Top(a) == s.Top(b) }

// editSpec adds to a fix the steps that change a pod's spec, wherever that comes from.
func (s *Scene) editSpec(pod *corev1.Pod, f fix.Fix, change func(*corev1.PodSpec)) fix.Fix {
	top := s.Top(pod)
	if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; static {
		return f.And(fix.Advise("It is a static pod, so edit its file on node %s.", pod.Spec.NodeName))
	}
	if owner := metav1.GetControllerOfNoCopy(top); owner != nil {
		return f.And(fix.Advise("Make the change in %s, which controls %s.", ownerRef(top, owner), ref(top)))
	}
	inTemplate := func(obj fix.Editable) { change(&template(obj).Spec) }
	switch top := top.(type) {
	case *corev1.Pod:
		return f.With(fix.Remake(top, func(pod *corev1.Pod) { change(&pod.Spec) }))
	case *batchv1.Job:
		return f.With(fix.Remake(top, func(job *batchv1.Job) {
			inTemplate(job)
			if !ptr.Deref(job.Spec.ManualSelector, false) {
				job.Spec.Selector = nil
				maps.DeleteFunc(job.Spec.Template.Labels, func(key, _ string) bool { return strings.HasSuffix(key, "controller-uid") })
			}
		}))
	case *appsv1.Deployment, *appsv1.DaemonSet:
		return f.With(fix.Change(top.(fix.Editable), inTemplate))
	}
	f = f.With(fix.Change(top.(fix.Editable), inTemplate))
	// The other workloads do not replace a broken pod by themselves.
	if job, ok := s.Workload(pod).(*batchv1.Job); ok {
		return f.On(job, "delete")
	} else if !planned(pod) && !ready(pod) {
		return f.On(pod, "delete")
	}
	return f
}

// editContainer is editSpec for one container.
func (s *Scene) editContainer(c *container, f fix.Fix, change func(*corev1.Container)) fix.Fix {
	return s.editSpec(c.pod, f, func(spec *corev1.PodSpec) {
		if found := containerNamed(spec, c.Name); found != nil {
			change(found)
		}
	})
}

func containerNamed(spec *corev1.PodSpec, name string) *corev1.Container {
	return find(specContainers(spec), func(c *corev1.Container) bool { return c.Name == name })
}

func specContainers(spec *corev1.PodSpec) (containers []*corev1.Container) {
	for _, some := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range some {
			containers = append(containers, &some[i])
		}
	}
	return containers
}

// settings returns the texts that a container is configured with, so that they can be searched and changed.
func settings(c *corev1.Container) (texts []*string) {
	for _, some := range [][]string{c.Command, c.Args} {
		for i := range some {
			texts = append(texts, &some[i])
		}
	}
	for i := range c.Env {
		texts = append(texts, &c.Env[i].Value)
	}
	return texts
}

func settingsText(c *corev1.Container) string {
	return strings.Join(each(settings(c), func(text *string) string { return *text }), " ")
}

func commandLine(c *corev1.Container) []string { return slices.Concat(c.Command, c.Args) }

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func podCondition(pod *corev1.Pod, name corev1.PodConditionType) corev1.PodCondition {
	return find(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == name })
}

func ready(pod *corev1.Pod) bool {
	return podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue && !terminating(pod)
}

// leaving is terminating, for a list of pods.
func leaving(pod *corev1.Pod) bool { return terminating(pod) }
