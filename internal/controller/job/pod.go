package job

import (
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yawl-dev/yawl/internal/controller/workload"
)

const (
	indexKey      = batchv1.JobCompletionIndexAnnotation // a label too
	indexVariable = "JOB_COMPLETION_INDEX"
	noIndex       = -1

	// maxNamePrefix is how much of a generateName the API keeps.
	maxNamePrefix = 58
)

func newPod(job *batchv1.Job) *corev1.Pod {
	pod := workload.NewPod(job, &job.Spec.Template)
	if !tracked(pod) {
		pod.Finalizers = append(pod.Finalizers, batchv1.JobTrackingFinalizer)
	}
	return pod
}

func newIndexedPod(job *batchv1.Job, index int, past attempts) *corev1.Pod {
	pod, number := newPod(job), strconv.Itoa(index)
	suffix := "-" + number + "-"
	pod.GenerateName = strings.TrimSuffix(job.Name[:min(len(job.Name), maxNamePrefix-len(suffix))], ".") + suffix
	pod.Spec.Hostname = job.Name + "-" + number
	metav1.SetMetaDataLabel(&pod.ObjectMeta, indexKey, number)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, indexKey, number)
	if job.Spec.BackoffLimitPerIndex != nil {
		pod.Annotations[batchv1.JobIndexFailureCountAnnotation] = strconv.Itoa(past.counted)
		if past.ignored > 0 {
			pod.Annotations[batchv1.JobIndexIgnoredFailureCountAnnotation] = strconv.Itoa(past.ignored)
		}
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			c := &containers[i]
			if !slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == indexVariable }) {
				source := &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['" + indexKey + "']"}
				c.Env = append(c.Env, corev1.EnvVar{Name: indexVariable, ValueFrom: &corev1.EnvVarSource{FieldRef: source}})
			}
		}
	}
	return pod
}

// tracked reports whether a pod is held until its Job has counted it.
func tracked(pod *corev1.Pod) bool {
	return slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer)
}

func indexed(job *batchv1.Job) bool {
	return job.Spec.CompletionMode != nil && *job.Spec.CompletionMode == batchv1.IndexedCompletion
}

// indexOf is noIndex unless the pod has one of the job's indexes.
func indexOf(job *batchv1.Job, pod *corev1.Pod) int {
	if !indexed(job) {
		return noIndex
	}
	index, err := strconv.Atoi(pod.Annotations[indexKey])
	if err != nil || index < 0 || index >= int(*job.Spec.Completions) {
		return noIndex
	}
	return index
}
