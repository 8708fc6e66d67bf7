package values

import (
	"regexp"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// A known type is one of Kubernetes' own, or a sort of value that many CRDs have. Only those of its values that fit a field's schema are used.
type known struct {
	// name fits the names of such fields. marker is a field by which such a block is known whatever its name.
	name   *regexp.Regexp
	marker string
	values []any
}

func knownAs(name, marker, values string) known {
	k := known{name: regexp.MustCompile(`(?i)(` + name + `)$`), marker: marker}
	text, err := yaml.YAMLToJSON([]byte("[" + values + "]"))
	if err == nil {
		err = utiljson.Unmarshal(text, &k.values)
	}
	if err != nil {
		panic(err) // the table is wrong
	}
	return k
}

// Maps and lists have several items, so that an order which Go leaves to chance is seldom the same twice.
const severalWords = `{alpha: one, bravo: two, charlie: three, delta: four, echo: five, foxtrot: six}`

// knownBlocks are tried whole, and not field by field.
var knownBlocks = []known{
	knownAs(`volumeClaim(Template)?(Spec)?`, "accessModes", `{accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}`),
	// The server writes the second's quantities in another way.
	knownAs(`resources|resourceRequirements`, "limits", `{requests: {cpu: 100m, memory: 128Mi}, limits: {cpu: 200m, memory: 256Mi}}, {requests: {cpu: "0.5", memory: 1024Mi}}, {limits: {memory: 512Mi}}`),
	knownAs(`requests|limits`, "", `{cpu: 200m, memory: 256Mi}`),
	knownAs(`tolerations`, "tolerationSeconds", `[{key: dedicated, operator: Equal, value: batch, effect: NoSchedule}, {key: spot, operator: Exists}]`),
	knownAs(`nodeSelector`, "", `{kubernetes.io/os: linux}`),
	knownAs(`affinity`, "nodeAffinity", `{nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: disk, operator: In, values: [ssd]}]}}]}}`),
	knownAs(`topologySpreadConstraints`, "whenUnsatisfiable", `[{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}]`),
	knownAs(`env|envs|envVars|environment`, "valueFrom", `[{name: ALPHA, value: one}, {name: BRAVO, value: two}, {name: CHARLIE, value: three}, {name: DELTA, value: four}], `+
		`[{name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], {ALPHA: one, BRAVO: two, CHARLIE: three, DELTA: four, ECHO: five, FOXTROT: six}`),
	knownAs(`envFrom`, "", `[{configMapRef: {name: extra, optional: true}}]`),
	knownAs(`securityContext`, "runAsUser", `{runAsUser: 1000, runAsNonRoot: true}`),
	knownAs(`probe`, "httpGet", `{tcpSocket: {port: 8080}, periodSeconds: 20}`),
	knownAs(`lifecycle`, "preStop", `{preStop: {exec: {command: [sleep, "1"]}}}`),
	knownAs(`volumes`, "hostPath", `[{name: scratch, emptyDir: {}}]`),
	knownAs(`volumeMounts`, "mountPropagation", ``), // a mount makes no sense without its volume
	knownAs(`hostAliases`, "hostnames", `[{ip: 192.0.2.10, hostnames: [db.example.com]}]`),
	knownAs(`dnsConfig`, "nameservers", `{options: [{name: ndots, value: "2"}]}`),
	knownAs(`imagePullSecrets`, "", `[{name: registry}], [registry]`),
	knownAs(`(init|extra|additional|sidecar)Containers|sidecars`, "", `[{name: helper, image: "busybox:1.36"}]`),
	knownAs(`labels|annotations`, "", severalWords+`, {example.com/team: blue}`),
	knownAs(`args|flags`, "", `[--verbose, --colour=never]`),
	knownAs(`accessModes`, "", `[ReadWriteOnce]`),
	knownAs(`selector`, "matchExpressions", `{matchLabels: {team: blue}}`),
}

// knownScalars are by name. The first that has a value of the right type counts.
var knownScalars = []known{
	knownAs(`pullPolicy`, "", `Always, IfNotPresent`),
	knownAs(`image|imageName`, "", `"busybox:1.36", "registry.example.com:5000/team/app:1.2.3", busybox`),
	knownAs(`repository`, "", `registry.example.com/team/app`),
	knownAs(`registry`, "", `registry.example.com`),
	knownAs(`serviceType`, "", `NodePort, ClusterIP`),
	knownAs(`logLevel`, "", `debug, info`),
	knownAs(`schedule|cron`, "", `"0 3 * * *", "30 4 * * 0"`),
	knownAs(`timeZone`, "", `Europe/Paris`),
	knownAs(`interval|timeout|period|duration|delay|ttl`, "", `10m, 2h`),
	knownAs(`(storage|disk|volume)?size|storage|capacity|memory|memoryLimit|memoryRequest`, "", `2Gi, 1536Mi`),
	knownAs(`cpu|cpuLimit|cpuRequest`, "", `250m, "0.5"`),
	knownAs(`maxUnavailable|minAvailable|maxSurge`, "", `1, 50%`),
	knownAs(`storageClass(Name)?|className`, "", `standard`),
	knownAs(`host|hosts|hostname|hostnames|domain|domains|dnsNames|fqdn`, "", `app.example.com, www.example.org, api.example.net`),
	knownAs(`email`, "", `admin@example.com`),
	knownAs(`cidrs?|sourceRanges`, "", `192.0.2.0/24, 198.51.100.0/24`),
	knownAs(`mountPath|dir|directory`, "", `/data/other`),
	knownAs(`path|prefix`, "", `/other`),
	knownAs(`user|username|database|databaseName|dbName|owner`, "", `alice, bob`),
	knownAs(`description|displayName|title|message|greeting|comment|text|banner|motd|content`, "", `Hello again, "Say \"hi\": ünïcode, 100%"`),
	knownAs(`(^|[a-z])nodePort`, "", ``), // one may be taken
	knownAs(`ports?`, "", `8081, 65535`),
}

// byFormat has values for the formats of OpenAPI.
var byFormat = map[string][]any{
	"duration": {"10m"}, "date-time": {"2040-01-01T00:00:00Z"}, "date": {"2040-01-01"}, "email": {"admin@example.com"}, "hostname": {"app.example.com"},
	"ipv4": {"192.0.2.10"}, "cidr": {"192.0.2.0/24"}, "uuid": {"5f0c1a52-7d0e-4b6a-9c3e-2a1b4c5d6e7f"}, "byte": {"aGVsbG8="},
}

// A pod's spec and a container have a thousand fields between them. These are the ones that are tried.
var (
	podFields       = []string{"containers", "initContainers", "nodeSelector", "tolerations", "securityContext", "volumes", "serviceAccountName", "terminationGracePeriodSeconds"}
	containerFields = []string{"image", "env", "resources", "args", "imagePullPolicy", "readinessProbe"}
)
