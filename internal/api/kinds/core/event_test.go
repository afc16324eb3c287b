package core

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/randfill"

	"github.com/yawl-dev/yawl/internal/api/kind"
	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
)

const eventTime = `"2030-01-01T00:00:00.000000Z"`

func TestEvent(t *testing.T) {
	event := kindtest.Of(t, Event, `{involvedObject: {kind: Node, name: a}, type: Normal, reason: Up, message: "is up\n", source: {component: agent, host: a}}`)
	event.Row("<unknown> | Normal | Up | node/a |  | agent, a | is up | <unknown> | 1")
	event.Create(`metadata.name = "system:a.1"`)
	event.Create(`involvedObject.namespace = other`, "involvedObject.namespace: Invalid")
	event.Create(`eventTime = `+eventTime, "reportingComponent: Required", "reportingComponent: Invalid", "reportingInstance: Required", "action: Required")
}

func TestEventsOfTheNewerGroupAreStricter(t *testing.T) {
	strict := kind.Kind[*corev1.Event]{Namespaced: true, ValidateCreate: eventsView.Rules.ValidateCreate, ValidateUpdate: eventsView.Rules.ValidateUpdate}
	event := kindtest.Of(t, strict, `{type: Normal, eventTime: `+eventTime+`}`)
	event.Create(`eventTime = null; type = Odd; count = 1`, "eventTime: Required", "type: Invalid", "count: Invalid")
	event.Update(`series = {count: 2, lastObservedTime: ` + eventTime + `}`)
	event.Update(`series.count = 1; message = other`, "series.count: Invalid", "series.lastObservedTime: Required", "message: Invalid")
}

func TestEventsLoseNothingBetweenGroups(t *testing.T) {
	var event corev1.Event
	randfill.NewWithSeed(1).NilChance(0).Fill(&event)
	back := storeEvent(showEvent(&event))
	if back.TypeMeta = event.TypeMeta; !reflect.DeepEqual(back, &event) {
		t.Errorf("got back\n%+v\nwant\n%+v", back, &event)
	}
}
