package rules

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// refusal returns the API's last answer to a workload that lacks pods, or nothing. There is no pod to look at then.
func (s *Scene) refusal(obj snapshot.Object) string {
	if terminating(obj) || planned(obj) {
		return ""
	}
	want, _ := replicas(obj)
	have, condition := want, ""
	switch obj := obj.(type) {
	case *appsv1.ReplicaSet:
		have = obj.Status.Replicas
		condition = find(obj.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool { return c.Reason == "FailedCreate" }).Message
	case *corev1.ReplicationController:
		have = obj.Status.Replicas
	case *appsv1.StatefulSet:
		have = obj.Status.Replicas
	case *appsv1.DaemonSet:
		have, want = int32(len(children[*corev1.Pod](s, obj))), max(obj.Status.DesiredNumberScheduled, 1)
	case *batchv1.Job:
		if jobCondition(obj, batchv1.JobComplete) == nil && jobCondition(obj, batchv1.JobFailed) == nil {
			have, want = obj.Status.Active, 1
		}
	}
	if have >= want {
		return ""
	}
	// A condition keeps the first refusal, and events may have expired.
	events := s.eventsOf(obj, "FailedCreate", "SuccessfulCreate")
	if failed := find(events, func(e *corev1.Event) bool {
		return e.Reason == "FailedCreate" && lastSeen(e).Time.Equal(lastSeen(events[0]).Time)
	}); failed != nil {
		return failed.Message
	}
	return condition
}

// onRefusal makes a check of workloads whose refusal matches.
func onRefusal(pattern string, f func(p *pass, workload snapshot.Object, match []string)) check {
	compiled := lazily(pattern)
	return on(func(p *pass, obj snapshot.Object) {
		if refusal := p.refusal(obj); refusal != "" {
			if match := compiled().FindStringSubmatch(refusal); match != nil {
				f(p, obj, match)
			}
		}
	})
}

var podSecurity = &Rule{
	Name: "pod-security",
	Doc:  "The namespace enforces a Pod Security level that the pods do not meet.",
	check: onRefusal(`violates PodSecurity "(\w+):[^"]*": (.*)`, func(p *pass, workload snapshot.Object, m []string) {
		const label = "pod-security.kubernetes.io/enforce"
		namespace := workload.GetNamespace()
		if ns := get[*corev1.Namespace](p.Scene, "", namespace); ns != nil && ns.Labels[label] != "" && ns.Labels[label] != m[1] {
			return
		}
		lower := "privileged"
		if m[1] == "restricted" && !beyondBaseline().MatchString(m[2]) {
			lower = "baseline"
		}
		p.report(Finding{
			Summary:  fmt.Sprintf("Namespace %s enforces the PodSecurity level %s, which the pods of %s do not meet.", namespace, m[1], ref(p.Top(workload))),
			Evidence: strings.Split(strings.ReplaceAll(m[2], "), ", ")\n"), "\n"),
			Fix: fix.Advise("Change the securityContext as listed. Or, if these pods are trusted, lower the level of the namespace.").
				Run("", "label", "--overwrite", "namespace/"+namespace, label+"="+lower),
		})
	}),
}

var podReferenceMissing = &Rule{
	Name: "pod-reference-missing",
	Doc:  "A pod template names a ServiceAccount, PriorityClass or RuntimeClass that does not exist.",
	check: on(func(p *pass, workload snapshot.Object) {
		if template(workload) == nil || !planned(workload) && p.refusal(workload) == "" {
			return
		}
		pod := p.podOf(workload)
		if name := pod.Spec.ServiceAccountName; name != "" && name != "default" {
			f := reportAbsent[*corev1.ServiceAccount](p, pod, name, func(spec *corev1.PodSpec, to string) {
				spec.ServiceAccountName, spec.DeprecatedServiceAccount = to, to
			})
			if f != nil && f.Fix.Edits == nil {
				f.Fix = f.Fix.Run(pod.Namespace, "create", "serviceaccount", name)
			}
		}
		if name := pod.Spec.PriorityClassName; name != "" {
			reportAbsent[*schedulingv1.PriorityClass](p, pod, name, func(spec *corev1.PodSpec, to string) { spec.PriorityClassName = to })
		}
		if name := pod.Spec.RuntimeClassName; name != nil {
			reportAbsent[*nodev1.RuntimeClass](p, pod, *name, func(spec *corev1.PodSpec, to string) { spec.RuntimeClassName = &to })
		}
	}),
}

var creationRefused = &Rule{
	Name: "creation-refused",
	Doc:  "The API refuses a workload's pods for another reason, such as the verdict of a webhook or an admission policy.",
	check: onRefusal(`.+`, func(p *pass, workload snapshot.Object, m []string) {
		if explainedRefusal().MatchString(m[0]) && !p.Offline && knows[*corev1.Node](p.Scene, "") {
			return // either another rule has found the cause, or it is gone and the controller has yet to try again
		}
		f := Finding{Shallow: true, Summary: "The API refuses its pods.", Evidence: []string{m[0]}, Fix: fix.Advise("Mend what that message names.")}
		if denied := deniedByWebhook().FindStringSubmatch(m[0]); denied != nil {
			if config := p.webhookNamed(denied[1]); config != nil {
				f.Via, f.Summary = via(config), fmt.Sprintf("Webhook %s of %s refuses the pods of %s.", denied[1], ref(config), ref(p.Top(workload)))
			}
		} else if denied := deniedByPolicy().FindStringSubmatch(m[0]); denied != nil {
			f.Summary = fmt.Sprintf("ValidatingAdmissionPolicy %s refuses its pods, through the binding %s.", denied[1], denied[2])
		}
		p.report(f)
	}),
}

var (
	beyondBaseline   = lazily(`privileged|host namespaces|hostPath|hostPort|procMount|sysctls|capabilities\.add`)
	explainedRefusal = lazily(`exceeded quota|must specify|violates PodSecurity|failed calling webhook|error looking up service account|no PriorityClass|usage per`)
	deniedByWebhook  = lazily(`admission webhook "([^"]+)" denied`)
	deniedByPolicy   = lazily(`ValidatingAdmissionPolicy '([^']+)' with binding '([^']+)' denied`)
	failedWebhook    = lazily(`failed calling webhook "([^"]+)"`)
)
