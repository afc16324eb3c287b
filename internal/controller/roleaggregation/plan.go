package roleaggregation

import (
	"cmp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

// plan returns the rules that role should have: by selector, then by role name, each rule once.
//
// It descends into selected roles that aggregate in turn, and never reads the
// rules that they were given. So one pass gets the result, and a rule cannot
// outlive its source by going round a cycle.
func plan(role *rbacv1.ClusterRole, all []*rbacv1.ClusterRole) []rbacv1.PolicyRule {
	all = slices.SortedFunc(slices.Values(all), func(a, b *rbacv1.ClusterRole) int { return cmp.Compare(a.Name, b.Name) })
	var rules []rbacv1.PolicyRule
	visited, have := sets.New[string](), sets.New[string]()

	var visit func(*rbacv1.ClusterRole)
	visit = func(role *rbacv1.ClusterRole) {
		visited.Insert(role.Name)
		if role.AggregationRule == nil {
			for _, rule := range role.Rules {
				encoded, _ := rule.Marshal() // strings always encode
				if !have.Has(string(encoded)) {
					have.Insert(string(encoded))
					rules = append(rules, rule)
				}
			}
			return
		}
		for _, s := range role.AggregationRule.ClusterRoleSelectors {
			selector, err := metav1.LabelSelectorAsSelector(&s)
			if err != nil {
				continue // validation lets none in, and it could select nothing
			}
			for _, other := range all {
				if !visited.Has(other.Name) && selector.Matches(labels.Set(other.Labels)) {
					visit(other)
				}
			}
		}
	}
	visit(role)
	return rules
}
