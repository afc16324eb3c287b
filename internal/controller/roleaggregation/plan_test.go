package roleaggregation

import (
	"slices"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// role has the label in=member, selects in=selects, and has one rule for each verb.
func role(name, member, selects string, verbs ...string) *rbacv1.ClusterRole {
	r := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"in": member}}}
	if selects != "" {
		r.AggregationRule = &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{"in": selects}}}}
	}
	for _, verb := range verbs {
		r.Rules = append(r.Rules, rbacv1.PolicyRule{Verbs: []string{verb}})
	}
	return r
}

func TestPlan(t *testing.T) {
	for name, c := range map[string]struct {
		roles []*rbacv1.ClusterRole // the first is planned
		want  []string
	}{
		"by name, each rule once": {
			[]*rbacv1.ClusterRole{role("top", "", "x", "own"), role("b", "x", "", "list", "get"), role("a", "x", "", "get"), role("c", "y", "", "delete")},
			[]string{"get", "list"},
		},
		"through a role that is not filled in yet": {
			[]*rbacv1.ClusterRole{role("top", "", "x"), role("middle", "x", "y"), role("leaf", "y", "", "get")},
			[]string{"get"},
		},
		"a cycle keeps no rule whose source is gone": {
			[]*rbacv1.ClusterRole{role("a", "y", "x", "get"), role("b", "x", "y", "get")},
			nil,
		},
	} {
		var got []string
		for _, rule := range plan(c.roles[0], c.roles) {
			got = append(got, rule.Verbs...)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
