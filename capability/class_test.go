package capability

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

var allClasses = []Class{ReadOnly, WriteWorkspace, NetworkRead, NetworkWrite, SecretAccess, RemoteExecute, Deploy, Destructive, Privileged, PublicInbound, MeteredCost}

func TestZeroAndUnknownValuesGrantNothing(t *testing.T) {
	unknown := Manifest{Backend: "x", Filesystem: "x", Network: "ON", Secrets: "x", Persistence: "x", Privilege: "x", Inbound: "x", Cost: "x"}
	for _, manifest := range []Manifest{{}, unknown} {
		for _, class := range append(allClasses[1:], "", "unheard_of") {
			if got := manifest.Permits(ReadOnly, class); got.Decision != Deny {
				t.Errorf("%+v gives %s %+v", manifest, class, got)
			}
		}
		if manifest.Permits().Decision != Deny {
			t.Error("an action with no class was not denied")
		}
	}
}

func TestEachClassAnswersToItsAxis(t *testing.T) {
	for _, test := range []struct {
		manifest Manifest
		class    Class
		want     Decision
	}{
		{Manifest{}, ReadOnly, Allow},
		{Manifest{Filesystem: FilesystemNone}, WriteWorkspace, Deny},
		{Manifest{Filesystem: FilesystemTemp}, WriteWorkspace, Allow},
		{Manifest{Filesystem: FilesystemTemp}, Destructive, Deny},
		{Manifest{Filesystem: FilesystemHost}, Destructive, Ask},
		{Manifest{Network: NetworkOff}, NetworkRead, Deny},
		{Manifest{Network: NetworkAllowlist}, NetworkWrite, Allow},
		{Manifest{Network: NetworkOn}, Deploy, Ask},
		{Manifest{Secrets: SecretsNone}, SecretAccess, Deny},
		{Manifest{Secrets: SecretsNamedEnv}, SecretAccess, Allow},
		{Manifest{Backend: "ssh"}, RemoteExecute, Allow},
		{Manifest{Privilege: PrivilegeRootlessContainer}, Privileged, Deny},
		{Manifest{Privilege: PrivilegeSudoGated}, Privileged, Ask},
		{Manifest{Privilege: PrivilegeRoot}, Privileged, Allow},
		{Manifest{Inbound: InboundAuthenticated}, PublicInbound, Deny},
		{Manifest{Inbound: InboundPublic}, PublicInbound, Ask},
		{Manifest{Cost: CostFreeLocal}, MeteredCost, Deny},
		{Manifest{Cost: CostBoundedCloud}, MeteredCost, Allow},
	} {
		if got := test.manifest.Permits(test.class); got.Decision != test.want {
			t.Errorf("%+v gives %s %+v, want %s", test.manifest, test.class, got, test.want)
		}
	}
}

func TestARefusalNamesItsAxisAndTheNarrowestFix(t *testing.T) {
	got := Manifest{Filesystem: FilesystemHost, Network: NetworkOff}.Permits(WriteWorkspace, Destructive, NetworkRead)
	if want := (Ruling{Deny, NetworkRead, "network", "off", "allowlist"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// narrowAndWide draws two values of an axis, the first no wider than the second.
func narrowAndWide[T any](t *rapid.T, narrow, wide *T, values ...T) {
	at := rapid.IntRange(0, len(values)-1).Draw(t, "narrow")
	*narrow, *wide = values[at], rapid.SampledFrom(values[at:]).Draw(t, "wide")
}

func TestNeitherATighterManifestNorAnotherClassAllowsMore(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		var narrow, wide Manifest
		narrowAndWide(t, &narrow.Backend, &wide.Backend, "", "ssh")
		narrowAndWide(t, &narrow.Filesystem, &wide.Filesystem, FilesystemNone, FilesystemTemp, FilesystemWorkspace, FilesystemProject, FilesystemHost)
		narrowAndWide(t, &narrow.Network, &wide.Network, NetworkOff, NetworkAllowlist, NetworkOn)
		narrowAndWide(t, &narrow.Secrets, &wide.Secrets, SecretsNone, SecretsNamedEnv, SecretsProvider, SecretsHostEnv)
		narrowAndWide(t, &narrow.Privilege, &wide.Privilege, PrivilegeNonRoot, PrivilegeRootlessContainer, PrivilegeSudoGated, PrivilegeRoot)
		narrowAndWide(t, &narrow.Inbound, &wide.Inbound, InboundNone, InboundAuthenticated, InboundPublic)
		narrowAndWide(t, &narrow.Cost, &wide.Cost, CostFreeLocal, CostBoundedCloud, CostMeteredCloud)
		classes := rapid.SliceOfN(rapid.SampledFrom(allClasses), 2, 5).Draw(t, "classes")
		strict, loose := narrow.Permits(classes...).Decision, wide.Permits(classes[1:]...).Decision
		if strict.Tighten(loose) != strict {
			t.Fatalf("%s is looser than %s", strict, loose)
		}
	})
}
