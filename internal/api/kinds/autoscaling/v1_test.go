package autoscaling_test

import (
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
	"github.com/yawl-dev/yawl/internal/api/kinds/autoscaling"
)

var v1 = autoscaling.HorizontalPodAutoscaler.Any().Views[0]

func TestV1LosesNothing(t *testing.T) {
	// The CPU target comes last, which is where version 1 puts it back.
	stored := kindtest.Of(t, autoscaling.HorizontalPodAutoscaler, `
metadata: {annotations: {a: b}}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 5
  metrics:
  - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}
  - {type: ContainerResource, containerResource: {name: cpu, container: app, target: {type: Utilization, averageUtilization: 9}}}
  - {type: Pods, pods: {metric: {name: rate, selector: {matchLabels: {a: b}}}, target: {type: AverageValue, averageValue: "10"}}}
  - type: Object
    object: {describedObject: {kind: Service, name: web}, metric: {name: hits}, target: {type: AverageValue, averageValue: "5"}}
  - {type: External, external: {metric: {name: queue}, target: {type: Value, value: "30"}}}
  - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}
  behavior: {scaleDown: {tolerance: 50m}}
`).Status(`status =
  currentMetrics:
  - {type: Resource, resource: {name: cpu, current: {averageUtilization: 70, averageValue: 70m}}}
  - {type: ContainerResource, containerResource: {name: cpu, container: app, current: {averageValue: 2m}}}
  - {type: Pods, pods: {metric: {name: rate}, current: {averageValue: "7"}}}
  - {type: Object, object: {describedObject: {kind: Service, name: web}, metric: {name: hits}, current: {value: "4"}}}
  - {type: External, external: {metric: {name: queue}, current: {averageValue: "3"}}}
  conditions: [{type: AbleToScale, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}]`).Stored()

	shown := v1.From(stored).(*autoscalingv1.HorizontalPodAutoscaler)
	if target, now := *shown.Spec.TargetCPUUtilizationPercentage, *shown.Status.CurrentCPUUtilizationPercentage; target != 50 || now != 70 {
		t.Errorf("version 1 shows %d%%/%d%%, want 70%%/50%%", now, target)
	}
	if back := v1.To(shown); !equality.Semantic.DeepEqual(back, stored) {
		t.Errorf("read and written back, the object is\n%v\nwant\n%v", back, stored)
	}
}

func TestV1WithoutTargetAimsAt80Percent(t *testing.T) {
	shown := &autoscalingv1.HorizontalPodAutoscaler{}
	shown.Annotations = map[string]string{"autoscaling.alpha.kubernetes.io/metrics": "not JSON"}
	shown = v1.From(v1.To(shown)).(*autoscalingv1.HorizontalPodAutoscaler)
	if target := *shown.Spec.TargetCPUUtilizationPercentage; target != 80 || len(shown.Annotations) > 0 {
		t.Errorf("the target is %d%% and the annotations are %v, want 80%% and none", target, shown.Annotations)
	}
}
