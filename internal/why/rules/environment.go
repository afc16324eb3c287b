package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// A variable is one of a container's environment. It has no value if that is a Secret's.
type variable struct {
	name, value string
	// source is nil if the spec itself has the value.
	source snapshot.Object
}

// variables returns those that a container's spec defines. Of two with one name, the first counts.
func (s *Scene) variables(c *container) (defined []variable) {
	from := func(name string, secret bool, source, key string) variable {
		v := variable{name: name}
		v.source, _ = s.keysOf(c.pod.Namespace, secret, source)
		if config, ok := v.source.(*corev1.ConfigMap); ok {
			v.value = config.Data[key]
		}
		return v
	}
	for _, source := range c.EnvFrom {
		name := ""
		if source.ConfigMapRef != nil {
			name = source.ConfigMapRef.Name
		} else if source.SecretRef != nil {
			name = source.SecretRef.Name
		}
		_, keys := s.keysOf(c.pod.Namespace, source.SecretRef != nil, name)
		defined = append(defined, each(keys, func(key string) variable { return from(source.Prefix+key, source.SecretRef != nil, name, key) })...)
	}
	for _, v := range c.Env {
		if v.ValueFrom != nil && v.ValueFrom.ConfigMapKeyRef != nil {
			defined = append(defined, from(v.Name, false, v.ValueFrom.ConfigMapKeyRef.Name, v.ValueFrom.ConfigMapKeyRef.Key))
		} else {
			defined = append(defined, variable{name: v.Name, value: v.Value})
		}
	}
	slices.Reverse(defined)
	return defined
}

// linkPrefix begins the names of the variables that a Service gives to pods.
func linkPrefix(service *corev1.Service) string {
	return strings.ToUpper(strings.ReplaceAll(service.Name, "-", "_"))
}

var reference = lazily(`\$\(\w+\)|\$\{\w+\}|\$\w+`)

// expand puts in the values of a container's variables, as far as they are known.
func (s *Scene) expand(c *container, text string) string {
	if !strings.Contains(text, "$") {
		return text
	}
	values := map[string]string{}
	for _, service := range all[*corev1.Service](s, c.pod.Namespace) {
		if !headless(service) && len(service.Spec.Ports) > 0 {
			values[linkPrefix(service)+"_SERVICE_HOST"] = service.Spec.ClusterIP
			values[linkPrefix(service)+"_SERVICE_PORT"] = fmt.Sprint(service.Spec.Ports[0].Port)
		}
	}
	for _, v := range slices.Backward(s.variables(c)) {
		values[v.name] = v.value
	}
	return reference().ReplaceAllStringFunc(text, func(word string) string {
		if value := values[strings.Trim(word, "$(){}")]; len(value) <= maxName {
			return cmp.Or(value, word)
		}
		return word
	})
}

// configuredIn says which ConfigMap gives a container a variable that holds text, if any does.
func (s *Scene) configuredIn(c *container, text string) string {
	if v := find(s.variables(c), func(v variable) bool { return v.source != nil && strings.Contains(v.value, text) }); v.source != nil {
		return fmt.Sprintf("%s is in the variable %s, from %s", text, v.name, ref(v.source))
	}
	return ""
}

var injectedURL = lazily(`(?:tcp|udp)://[\d.]+:\d+`)

var injectedEnvironment = &Rule{
	Name: "injected-environment",
	Doc:  "A Service's name gives every pod a variable like `DB_PORT=tcp://10.96.0.7:5432`, which the program takes for a setting of its own.",
	check: onOutput(`(?:tcp|udp)://([\d.]+):\d+|\b([A-Z][A-Z0-9_]*)_PORT\b`, func(p *pass, c *container, evidence string, m []string) {
		if links := c.pod.Spec.EnableServiceLinks; links != nil && !*links || c.ended == nil {
			return
		}
		for _, service := range all[*corev1.Service](p.Scene, c.pod.Namespace) {
			variable := linkPrefix(service) + "_PORT"
			own := slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == variable })
			named := m[2]+"_PORT" == variable || service.Spec.ClusterIP != "" && strings.Contains(evidence, "://"+service.Spec.ClusterIP+":")
			if own || !named || headless(service) || len(service.Spec.Ports) == 0 {
				continue
			}
			p.report(Finding{
				Via: via(service), Likely: !injectedURL().MatchString(evidence),
				Summary: fmt.Sprintf("Because Service %s exists, container %s gets the variable %s=tcp://%s:%d, and its program takes that for a setting of its own.",
					service.Name, c.Name, variable, service.Spec.ClusterIP, service.Spec.Ports[0].Port),
				Evidence: []string{evidence},
				Fix:      p.editSpec(c.pod, fix.Advise("Set enableServiceLinks to false, or rename the Service."), func(spec *corev1.PodSpec) { spec.EnableServiceLinks = new(false) }),
			})
			return
		}
	}),
}

var unexpandedVariable = &Rule{
	Name: "unexpanded-variable",
	Doc:  "A program was given the name of a variable in place of its value: the syntax needs a shell, or the variable is defined later or not at all.",
	check: onOutput(`\$(?:\((\w+)\)|\{?([A-Z_][A-Z0-9_]*)\}?)`, func(p *pass, c *container, evidence string, m []string) {
		if !strings.Contains(settingsText(c.Container), m[0]) {
			return
		}
		variable, defined := cmp.Or(m[1], m[2]), each(c.Env, func(v corev1.EnvVar) string { return v.Name })
		replace := func(with string) func(*corev1.Container) {
			return func(c *corev1.Container) {
				for _, text := range settings(c) {
					*text = strings.ReplaceAll(*text, m[0], "$("+with+")")
				}
			}
		}
		f := Finding{Evidence: []string{evidence}, Fix: fix.Advise("Define %s in env.", variable)}
		why := "the container has no such variable"
		switch meant := nearest(variable, defined); {
		case slices.Contains(defined, variable) && m[1] == "":
			why = fmt.Sprintf("no shell reads it, and Kubernetes expands only $(%s)", variable)
			f.Fix = p.editContainer(c, fix.Advise("Write %s in round brackets.", variable), replace(variable))
		case slices.Contains(defined, variable):
			why = "a variable can use only those that are defined before it"
			f.Fix = fix.Advise("Move %s up in env, before the variable that uses it.", variable)
		case meant != "":
			why += ", only " + meant
			f.Fix = p.editContainer(c, fix.Advise("Use %s.", meant), replace(meant))
		}
		f.Summary = fmt.Sprintf("Container %s got the text %s in place of a value: %s.", c.Name, m[0], why)
		p.report(f)
	}),
}

var variableName = lazily(`\b[A-Z][A-Z0-9_]{2,}\b`)

var variableUnset = &Rule{
	Name: "variable-unset",
	Doc:  "A program ends for want of a variable, which the container has under a similar name or not at all.",
	check: onOutput(`(?i)not set|unset|unbound variable|required|missing|must be set|(?:un|not )defined|KeyError|is empty|^\S*sh: .*[A-Z]: `, func(p *pass, c *container, evidence string, _ []string) {
		if c.ended == nil {
			return
		}
		variables := p.variables(c)
		defined := each(variables, func(v variable) string { return v.name })
		wanted := find(variableName().FindAllString(evidence, -1), func(name string) bool {
			return !slices.Contains(defined, name) && (strings.Contains(name, "_") || nearest(name, defined) != "" || strings.Contains(settingsText(c.Container), "${"+name))
		})
		if wanted == "" {
			return
		}
		f := Finding{
			Shallow: true, Likely: true, Evidence: []string{evidence}, Fix: fix.Advise("Define %s in env.", wanted),
			Summary: fmt.Sprintf("Container %s needs the variable %s, but its variables are: %s.", c.Name, wanted, orNone(list(unique(defined)))),
		}
		if meant := nearest(wanted, defined); meant != "" {
			f.Summary = fmt.Sprintf("Container %s needs the variable %s, but the nearest that it has is %s.", c.Name, wanted, meant)
			if source := variables[slices.Index(defined, meant)].source; source != nil {
				f.Evidence = append(f.Evidence, fmt.Sprintf("%s comes from %s", meant, ref(source)))
			}
			f.Fix = p.editContainer(c, fix.Advise("Give it the value of %s as %s.", meant, wanted), func(c *corev1.Container) {
				if i := slices.IndexFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == meant }); i >= 0 {
					c.Env[i].Name = wanted
				} else {
					c.Env = append(c.Env, corev1.EnvVar{Name: wanted, Value: "$(" + meant + ")"})
				}
			})
		}
		f.Evidence = append(f.Evidence, p.skipped(c, func(use snapshot.Use) bool { return use.Container == c.Name })...)
		p.report(f)
	}),
}
