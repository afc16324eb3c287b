package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// A peer is a host that a container tries to reach, and seems not to.
type peer struct {
	host     string
	port     int32
	evidence string
	// unresolved says that the name could not be looked up.
	unresolved bool
	// These are the parts of host, if it is a name in the cluster. service is nil if there is none of that name.
	member, name, namespace string
	service                 *corev1.Service
}

const hostName = `([a-z0-9](?:[a-z0-9.-]*[a-z0-9])?)`

var (
	lookupFailed = lazily(`(?i)(?:lookup|bad address|can't (?:resolve|find)|could ?n.t resolve(?: host)?|could not translate host name|unknown host|UnknownHostException|` +
		`ENOTFOUND|EAI_AGAIN|host not found in upstream|failed to resolve|unable to resolve(?: host)?(?: address)?)[:\s'"\\]+` + hostName + `(?::(\d+))?`)
	callFailed = lazily(`(?i)refused|timed? ?out|no route to host|unreachable|(?:can't|cannot|could not|failed to|unable to) (?:connect|reach)|waiting for`)
	address    = lazily(`(?:^|[\s='"(,@]|//)` + hostName + `(?:[: ](\d{2,5})\b)?`)
	waitLoop   = lazily(`(?:until|while !) [^;\n]*`)
	// A command that waits names its host after one of these.
	waitsOn = lazily(`(?:nslookup|getent hosts|nc(?: -\w+(?: \d+\b)?)*|ping(?: -\w+ ?\d*)*|-h) ` + hostName + `(?:[: ](\d{2,5})\b)?|://(?:[^\s/@]*@)?` + hostName + `(?::(\d+))?`)
)

// peersOf reads from a container's last lines, and from the commands that it is stuck in, whom it cannot reach.
func (s *Scene) peersOf(c *container) (peers []peer) {
	add := func(host, port, evidence string, unresolved, mustExist bool) {
		number, _ := strconv.ParseUint(port, 10, 16)
		found := s.resolve(c.pod.Namespace, peer{host: strings.ToLower(host), port: int32(number), evidence: evidence, unresolved: unresolved})
		if (found.service != nil || !mustExist) && !slices.ContainsFunc(peers, func(p peer) bool { return p.host == found.host && (p.port != 0 || found.port == 0) }) {
			peers = append(peers, found)
		}
	}
	read := func(line, evidence string) {
		if m := lookupFailed().FindStringSubmatch(line); m != nil {
			add(m[1], m[2], evidence, true, false)
		} else if callFailed().MatchString(line) {
			for _, m := range address().FindAllStringSubmatch(line, -1) {
				add(m[1], m[2], evidence, false, true)
			}
		}
	}
	for _, line := range c.output() {
		read(line, "its log says: "+line)
	}
	var commands []string
	if c.ended != nil && peers != nil || c.unready() && (c.init || peers != nil) || c.failing() && slices.ContainsFunc(c.output(), callFailed().MatchString) {
		commands = append(commands, settingsText(c.Container))
	}
	if c.ended != nil && c.ended.ExitCode != 0 && !slices.ContainsFunc(c.output(), func(line string) bool { return line != "Terminated" }) && c.complaint == "" {
		commands = append(commands, strings.Join(commandLine(c.Container), " ")) // it gave up without a word, as under timeout
	}
	if c.unready() {
		commands = append(commands, waitLoop().FindAllString(settingsText(c.Container), -1)...)
	}
	if failing := s.overdueProbe(c); failing != nil && failing.Exec != nil {
		read(failing.failures[0], failing.failures[0])
		commands = append(commands, strings.Join(failing.Exec.Command, " "), settingsText(c.Container))
	}
	for _, command := range commands {
		for _, m := range waitsOn().FindAllStringSubmatch(s.expand(c, command), -1) {
			if host := cmp.Or(m[1], m[3]); !s.ownAddress(c, host) {
				add(host, cmp.Or(m[2], m[4]), "it is set to call "+host, false, false)
			}
		}
	}
	return peers
}

// ownAddress reports whether a host is the pod's own Service, and only in its environment. Programs are told that in order to hand it out.
func (s *Scene) ownAddress(c *container, host string) bool {
	to := s.resolve(c.pod.Namespace, peer{host: host})
	commands := commandLine(c.Container)
	for _, p := range where(probesOf(c.Container), func(p *probe) bool { return p.Exec != nil }) {
		commands = append(commands, p.Exec.Command...)
	}
	return to.service != nil && to.member == "" && !headless(to.service) && to.namespace == c.pod.Namespace && selects(to.service) &&
		hasLabels(c.pod.Labels, to.service.Spec.Selector) && !strings.Contains(s.expand(c, strings.Join(commands, " ")), host)
}

// resolve finds the Service behind an address, or behind a name like db, db.prod or db-0.db.prod.svc.cluster.local.
func (s *Scene) resolve(namespace string, p peer) peer {
	if p.host[0] <= '9' && strings.Count(p.host, ".") == 3 {
		p.service = find(anywhere[*corev1.Service](s, namespace), func(service *corev1.Service) bool { return service.Spec.ClusterIP == p.host })
		return p
	}
	short, _, qualified := strings.Cut(p.host, ".svc")
	parts := strings.Split(short, ".")
	isNamespace := func(name string) bool {
		return qualified || name == namespace || get[*corev1.Namespace](s, "", name) != nil
	}
	switch {
	case len(parts) == 1 && !isLoopback(p.host):
		p.name, p.namespace = parts[0], namespace
	case len(parts) == 2 && isNamespace(parts[1]):
		p.name, p.namespace = parts[0], parts[1]
	case len(parts) == 2 && (ordinal().MatchString(parts[0]) || get[*corev1.Service](s, namespace, parts[1]) != nil):
		p.member, p.name, p.namespace = parts[0], parts[1], namespace
	case len(parts) == 3 && isNamespace(parts[2]):
		p.member, p.name, p.namespace = parts[0], parts[1], parts[2]
	default:
		return p
	}
	p.service = get[*corev1.Service](s, p.namespace, p.name)
	return p
}

var ordinal = lazily(`^(.+)-(\d+)$`)

// onPeer makes a check of a container's peers, until one is explained.
func onPeer(f func(*pass, *container, peer)) check {
	return onContainer(func(p *pass, c *container) {
		found := len(p.Findings)
		for _, peer := range p.peersOf(c) {
			if f(p, c, peer); len(p.Findings) > found {
				return
			}
		}
	})
}

var dnsPolicy = &Rule{
	Name: "dns-policy",
	Doc:  "A pod looks up a Service with the node's resolver, because of `hostNetwork` or its `dnsPolicy`.",
	check: onPeer(func(p *pass, c *container, peer peer) {
		spec := &c.pod.Spec
		right, why := corev1.DNSClusterFirst, "its dnsPolicy is "+string(spec.DNSPolicy)
		if spec.HostNetwork {
			right, why = corev1.DNSClusterFirstWithHostNet, "it has hostNetwork and the dnsPolicy "+string(spec.DNSPolicy)
		}
		if peer.name == "" || peer.service == nil && !strings.Contains(peer.host, ".svc") || spec.DNSPolicy == right || spec.DNSPolicy == corev1.DNSClusterFirstWithHostNet {
			return
		}
		p.WaitsFor = where(p.WaitsFor, func(obj snapshot.Object) bool { return obj != snapshot.Object(peer.service) })
		p.report(Finding{
			Likely:   spec.DNSPolicy == corev1.DNSNone,
			Summary:  fmt.Sprintf("The pod cannot look up %s: %s, so it does not ask the cluster's DNS.", peer.host, why),
			Evidence: []string{peer.evidence},
			Fix:      p.editSpec(c.pod, fix.Advise("Set dnsPolicy to %s.", right), func(spec *corev1.PodSpec) { spec.DNSPolicy = right }),
		})
	}),
}

var peerNotCreated = &Rule{
	Name: "peer-without-name",
	Doc:  "A StatefulSet's pod waits for a peer that is made only after it is ready, or that has no name because of the set's `serviceName`.",
	check: onPeer(func(p *pass, c *container, peer peer) {
		m := ordinal().FindStringSubmatch(peer.member)
		if m == nil {
			return
		}
		set := get[*appsv1.StatefulSet](p.Scene, peer.namespace, m[1])
		if set == nil || peer.service == nil {
			return
		}
		f := Finding{Evidence: []string{peer.evidence}}
		want, _ := replicas(set)
		switch number, _ := strconv.Atoi(m[2]); {
		case set.Spec.ServiceName != peer.name:
			f.Summary = fmt.Sprintf("The name %s does not exist, because the serviceName of StatefulSet %s is %s and not %s.", peer.host, set.Name, orNone(set.Spec.ServiceName), peer.name)
			f.Fix = fix.Advise("Set serviceName to %s, which needs a new StatefulSet. Its claims stay.", peer.name).
				With(fix.Remake(set, func(set *appsv1.StatefulSet) { set.Spec.ServiceName = peer.name }))
		case !headless(peer.service):
			f.Summary = fmt.Sprintf("The name %s does not exist, because Service %s is not headless.", peer.host, peer.name)
			f.Fix = fix.Advise("Set clusterIP to None, which needs a new Service.").
				With(fix.Remake(peer.service, func(s *corev1.Service) { s.Spec.ClusterIP, s.Spec.ClusterIPs = corev1.ClusterIPNone, nil }))
		case number < int(want) && set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement && p.Top(c.pod) == snapshot.Object(set) &&
			lacks[*corev1.Pod](p.Scene, peer.namespace, peer.member) && !ready(c.pod):
			f.Via = append(viaAbsent[*corev1.Pod](peer.namespace, peer.member), ref(set))
			f.Summary = fmt.Sprintf("Deadlock: pod %s waits for its peer %s, which the podManagementPolicy OrderedReady makes only once %[1]s is ready.", c.pod.Name, peer.member)
			f.Fix = fix.Advise("Set podManagementPolicy to Parallel, which needs a new StatefulSet. Its claims stay.").
				With(fix.Remake(set, func(set *appsv1.StatefulSet) { set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement }))
			if !peer.service.Spec.PublishNotReadyAddresses {
				f.Fix = f.Fix.And(publishUnready(peer.service))
			}
		default:
			return
		}
		p.WaitsFor = nil
		p.report(f)
	}),
}

func publishUnready(service *corev1.Service) fix.Fix {
	return fix.Advise("Set publishNotReadyAddresses on Service %s.", service.Name).
		With(fix.Change(service, func(s *corev1.Service) { s.Spec.PublishNotReadyAddresses = true }))
}

var unknownService = &Rule{
	Name: "unknown-service",
	Doc:  "A container looks up a Service that does not exist, has a similar name, or is in another namespace.",
	check: onPeer(func(p *pass, c *container, peer peer) {
		if peer.name == "" || peer.service != nil || !knows[*corev1.Service](p.Scene, peer.namespace) {
			return
		}
		a := absent[*corev1.Service](p.Scene, "Container "+c.Name, peer.namespace, peer.name)
		meant := ""
		if a.near != "" {
			meant = strings.Replace(peer.host, say("%s.", peer.member)+peer.name, say("%s.", peer.member)+a.near, 1)
		} else if other := find(all[*corev1.Service](p.Scene, ""), func(s *corev1.Service) bool { return s.Name == peer.name }); other != nil {
			meant = say("%s.", peer.member) + other.Name + "." + other.Namespace
		} else if !c.failing() || !peer.unresolved && !c.init {
			return
		}
		a.Likely, a.Evidence = !peer.unresolved, append(a.Evidence, peer.evidence, p.configuredIn(c, peer.host))
		a.Summary = fmt.Sprintf("Container %s calls %s, but namespace %s has no Service %s.", c.Name, peer.host, peer.namespace, peer.name)
		if meant != "" {
			a.Fix = p.editContainer(c, fix.Advise("Call %s.", meant), replaceWord(peer.host, meant))
		}
		p.report(a.Finding)
	}),
}

// replaceWord changes a host or address in a container's settings.
func replaceWord(old, word string) func(*corev1.Container) {
	return func(c *corev1.Container) {
		whole := regexp.MustCompile(`(^|[^\w.-])` + regexp.QuoteMeta(old) + `($|[^\w.-])`)
		for _, text := range settings(c) {
			*text = whole.ReplaceAllString(*text, "${1}"+word+"${2}")
		}
	}
}

var servicePortUnknown = &Rule{
	Name: "unknown-service-port",
	Doc:  "A container calls a Service on a port that it does not have, such as its `targetPort`.",
	check: onPeer(func(p *pass, c *container, peer peer) {
		if peer.service == nil || peer.port == 0 || headless(peer.service) {
			return
		}
		ports := portsOffered(peer.service)
		if ports == nil || slices.Contains(ports, peer.port) {
			return
		}
		name, meant := peer.service.Name, portMeant(peer.service, peer.port).Port
		p.report(Finding{
			Via:      via(peer.service),
			Summary:  fmt.Sprintf("Container %s calls Service %s on port %d, but that offers %s.", c.Name, name, peer.port, list(ports)),
			Evidence: []string{peer.evidence, p.configuredIn(c, fmt.Sprint(peer.port))},
			Fix:      p.editContainer(c, fix.Advise("Call port %s.", meant), replaceWord(fmt.Sprintf("%s:%d", name, peer.port), fmt.Sprintf("%s:%d", name, meant))),
		})
	}),
}

var localAddress = lazily(`(localhost|127\.0\.0\.1|\[::1\])[: ](\d{2,5})\b`)

var callsLocalhost = &Rule{
	Name: "calls-localhost",
	Doc:  "A container calls localhost, which is its own pod, on a port that a Service of other pods offers.",
	check: onOutput(`(?i)(?:localhost|127\.0\.0\.1|::1).*refused|refused.*(?:localhost|127\.0\.0\.1|::1)`, func(p *pass, c *container, evidence string, _ []string) {
		m := localAddress().FindStringSubmatch(evidence + "\n" + p.expand(c, settingsText(c.Container)))
		if m == nil {
			return
		}
		number, _ := strconv.ParseUint(m[2], 10, 16)
		port := int32(number)
		service := find(all[*corev1.Service](p.Scene, c.pod.Namespace), func(s *corev1.Service) bool {
			return slices.Contains(portsOffered(s), port) && (!selects(s) || !hasLabels(c.pod.Labels, s.Spec.Selector))
		})
		if service == nil || slices.ContainsFunc(specContainers(&c.pod.Spec), func(other *corev1.Container) bool {
			return other != c.Container && slices.Contains(portsNamed(other), port)
		}) {
			return
		}
		meant := service.Name + ":" + m[2]
		p.report(Finding{
			Likely:   true,
			Summary:  fmt.Sprintf("Container %s calls %s:%d, which is its own pod. That port is offered by Service %s.", c.Name, m[1], port, service.Name),
			Evidence: []string{evidence, p.configuredIn(c, "localhost")},
			Fix: p.editContainer(c, fix.Advise("Call %s.", meant), func(c *corev1.Container) {
				replaceWord("localhost:"+m[2], meant)(c)
				replaceWord("127.0.0.1:"+m[2], meant)(c)
			}),
		})
	}),
}

var readinessDeadlock = &Rule{
	Name: "readiness-deadlock",
	Doc:  "Pods wait for each other through a Service, which names only those that are ready.",
	check: check{cycle: func(p *pass, cycle []snapshot.Object) {
		services, pods := ofType[*corev1.Service](cycle), ofType[*corev1.Pod](cycle)
		if services == nil || len(services)+len(pods) < len(cycle) || slices.ContainsFunc(services, func(s *corev1.Service) bool {
			return s.Spec.PublishNotReadyAddresses || slices.ContainsFunc(p.selected(s.Namespace, s.Spec.Selector), ready)
		}) {
			return
		}
		f := Finding{
			Likely: true, Fix: publishUnready(services[0]),
			Summary: fmt.Sprintf("Deadlock: pod %s is not ready until it reaches its peers through Service %s, which names only pods that are ready.", pods[0].Name, services[0].Name),
		}
		if len(services) > 1 {
			f.Summary = fmt.Sprintf("Deadlock: %s wait for each other through the Services %s, which name only pods that are ready.",
				list(each(pods, func(pod *corev1.Pod) snapshot.Ref { return ref(p.Top(pod)) })), list(names(services)))
			f.Fix = fix.Advise("Let one of them start without the other.")
		}
		for _, c := range p.containersOf(pods[0]) {
			f.Evidence = append(f.Evidence, find(p.peersOf(c), func(peer peer) bool { return slices.Contains(services, peer.service) }).evidence)
		}
		p.report(f)
	}},
}
