package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

const secondAccount, thirdAccount = "444455556666", "777788889999"

// shellOver serves several accounts at one address. An access key that begins with an account's ID reaches that
// account, and any other the first.
func shellOver(t *testing.T, sims ...*fakeaws.Sim) *shell {
	byID := map[string]*fakeaws.Sim{}
	for _, sim := range sims {
		id := sim.Account().AccountID
		byID[id] = sim
		for _, key := range []string{id, id + "B", "PERSON"} {
			sim.AddCaller(key, "arn:aws:iam::"+id+":user/operator")
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sim := sims[0]
		for id, other := range byID {
			if strings.Contains(r.Header.Get("Authorization"), "Credential="+id) {
				sim = other
			}
		}
		sim.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	dir := t.TempDir()
	env := (&fakeaws.Server{URL: server.URL}).Env(sample.Region)
	return &shell{Sim: sims[0], t: t, dir: dir, env: append(env, "AWS_ACCESS_KEY_ID=PERSON", "HOME="+dir, asCommand+"=1", "GORACE=atexit_sleep_ms=0")}
}

// renumbered is the same account under another ID.
func renumbered(t *testing.T, a *account.Account, id string) *account.Account {
	var file strings.Builder
	if err := a.Write(&file); err != nil {
		t.Fatal(err)
	}
	other, err := account.Read(strings.NewReader(strings.ReplaceAll(file.String(), sample.AccountID, id)))
	if err != nil {
		t.Fatal(err)
	}
	return other
}

func keys(section, accessKey string) string {
	return fmt.Sprintf("[%s]\naws_access_key_id = %s\naws_secret_access_key = simulated\n", section, accessKey)
}

// expiredSSO has no cached token, so the SDK fails without a call.
const expiredSSO = "[sso-session corp]\nsso_start_url = http://127.0.0.1/start\nsso_region = eu-west-1\n" +
	"[profile team-data]\nsso_session = corp\nsso_account_id = " + thirdAccount + "\nsso_role_name = r\n"

// twoTeams has a broken account, a healthy one, and a profile whose session has expired.
func twoTeams(t *testing.T, change ...func(*config.Settings)) (s *shell, shop, web watched) {
	t.Parallel()
	broken := lostEntry()
	addJoined(broken, sample.Region, "staging")
	shop = watch(t, broken, 26*time.Minute, change...).sweep()
	web = watch(t, renumbered(t, healthy("prod"), secondAccount), 26*time.Minute).sweep()
	s = shop.shell(web)
	s.write(".aws/config", keys("profile team-shop", sample.AccountID)+expiredSSO)
	s.write(".aws/credentials", keys("team-web", secondAccount)+keys("shop-admin", sample.AccountID+"B"))
	return s, shop, web
}

func TestGoldenFleet(t *testing.T) {
	s, _, _ := twoTeams(t)
	s.wide().run(2, "status", "--profiles", "team-*").timeless().narrow().golden("fleet-status")
	s.wide().run(2, "diagnose", "--all", "--profiles", "team-*").timeless().narrow().golden("fleet-diagnose")
}

func TestAnExpiredProfileCostsOnlyItsOwnRows(t *testing.T) {
	s, _, web := twoTeams(t)
	r := s.run(2, "diagnose", "--all", "--profiles", "team-web,team-data, team-shop", "-o", "json").
		says("team-data: the SSO session", "aws sso login --profile team-data")
	var got []string
	for _, c := range r.document().Clusters {
		got = append(got, c.Profile+" "+c.Account+" "+c.Name)
	}
	want := []string{"team-web " + secondAccount + " prod", "team-shop 111122223333 prod", "team-shop 111122223333 staging"}
	if errs := r.document().Errors; !slices.Equal(got, want) || len(errs) != 1 || errs[0].Profile != "team-data" {
		t.Errorf("got %q and %+v", got, errs)
	}

	s.run(1, "status", "--profiles", "team-shop", "--profiles", "team-web")
	s.run(0, "status", "staging", "--profiles", "team-shop,team-web").prints("!team-web")
	s.run(2, "status", "--profiles", "team-web,typo").prints("1 ok").says(`typo: the AWS configuration has no profile "typo"`)
	web.Sim.Before(fakeaws.Fail("*", fakeaws.Always, &fakeaws.APIError{Status: 403, Code: "ExpiredToken", Message: "expired"}))
	s.run(2, "status", "--profiles", "team-shop,team-web").prints("AccessEntryMissing", "the list is incomplete").
		says(`team-web: the AWS credentials have expired; put new keys in the profile "team-web"`)
}

func TestTwoProfilesOfOneAccount(t *testing.T) {
	s, shop, _ := twoTeams(t)
	r := s.run(1, "status", "--profiles", "*shop*", "-o", "json").says("shop-admin and team-shop are one account, 111122223333, which was read as shop-admin")
	if clusters := r.status().Clusters; len(clusters) != 2 {
		t.Errorf("%+v", clusters)
	}
	shop.Sim.Before(func(call fakeaws.Call) error {
		if call.AccessKey == sample.AccountID+"B" && !call.Is("sts:*") {
			return fakeaws.ErrDenied
		}
		return nil
	})
	s.run(1, "status", "--profiles", "*shop*").says("which was read as team-shop", "!denied")
	s.run(1, "diagnose", "--all", "--profiles", "*shop*").prints("2 clusters").says("which was read as team-shop", "!denied")
}

func TestEachAccountKeepsItsOwnSettings(t *testing.T) {
	s, _, _ := twoTeams(t, func(s *config.Settings) { s.Clusters = []string{"staging"} })
	s.run(0, "diagnose", "--all", "--profiles", "team-shop,team-web").prints("2 clusters, 0 with errors", "prod (eu-west-1)").
		says("team-shop: the clusters setting keeps this to staging")
}

func TestCommandsCarryTheirProfile(t *testing.T) {
	t.Parallel()
	s := shellOver(t, fakeaws.New(healthy("prod"), fakeaws.WallClock()), fakeaws.New(renumbered(t, lostEntry(), secondAccount), fakeaws.WallClock()))
	s.write(".aws/credentials", keys("a", sample.AccountID)+keys("b/Admin's", secondAccount))
	const flag = `--profile 'b/Admin'\''s'`
	s.run(1, "diagnose", "--all", "--profiles", "*").
		says("nodemedic repair prod --region eu-west-1 "+flag, "a, b/Admin's: no deployment in this account")
	for _, args := range [][]string{{"--all", "--profiles", "b*"}, {"prod", "--profile", "b/Admin's"}} {
		fix := s.run(1, append([]string{"diagnose", "-o", "json"}, args...)...).document().Clusters[0].Findings[0].Fix.CLI
		if commands := strings.Count(fix, "aws eks "); commands == 0 || strings.Count(fix, flag) != commands {
			t.Error(fix)
		}
	}
	s.run(2, "status", "--profiles", "a").says("a: nodemedic is not deployed in this account")
}

func TestAccountsAreReadAtOnce(t *testing.T) {
	s, shop, web := twoTeams(t)
	var arrived sync.WaitGroup
	for _, w := range []watched{shop, web} {
		arrived.Add(1)
		arrive := sync.OnceFunc(arrived.Done)
		t.Cleanup(arrive)
		w.Sim.Before(func(call fakeaws.Call) error {
			if call.Is("dynamodb:*") { // neither table answers until both have been asked
				arrive()
				arrived.Wait()
			}
			return nil
		})
	}
	s.run(1, "status", "--profiles", "team-shop,team-web").prints("3 clusters")
}

func TestProfilesAreFoundAsTheSDKFindsThem(t *testing.T) {
	s := newShell(t, sample.Empty())
	s.write("config", "[default]\r\n[profile  one ] ; a comment\r\n[sso-session no]\r\n[services no]\r\n[bare]\r\n# [profile no]\r\n[profile two words]\r\n")
	s.write("keys", "[three]\n[profile no]\n[one]")
	out, _ := s.with("AWS_CONFIG_FILE=config", "AWS_SHARED_CREDENTIALS_FILE=keys").command("__complete", "status", "--profiles", "").Output()
	if want := "default\none\nthree\ntwo words\n:4\n"; string(out) != want {
		t.Errorf("got %q, want %q", out, want)
	}
}

func TestBadProfilesAreRefusedBeforeAnyCall(t *testing.T) {
	s := newShell(t, sample.Managed())
	s.write(".aws/credentials", keys("prod-a", "a"))
	for args, want := range map[string]string{
		"status --profiles a,,b":                       "a name in it is empty",
		"status --profiles=":                           "a name in it is empty",
		"status --profiles dev-*":                      `matches "dev-*"; the known ones are: prod-a`,
		"status --profiles prod-[":                     "not a valid glob",
		"status --profiles prod-a --profile prod-a":    "not both",
		"status --profiles prod-a --config none.json":  "none.json: no such file",
		"diagnose prod --profiles prod-a":              "goes with --all",
		"diagnose --all --profiles a --account a.json": "not both",
	} {
		s.run(2, strings.Fields(args)...).says(want)
	}
	if calls := s.Calls(); len(calls) > 0 {
		t.Errorf("called:\n%s", calls)
	}
}

func TestJSONNamesTheAccount(t *testing.T) {
	s := newShell(t, lostEntry())
	for _, args := range [][]string{
		{"diagnose", "prod"}, {"roles", "--all"}, {"diagnose", "prod", "--account", s.save("a.json", lostEntry())},
	} {
		if c := s.run(1, append(args, "-o", "json")...).document().Clusters[0]; c.Account != sample.AccountID || c.Profile != "" {
			t.Errorf("%q: account %q, profile %q", args, c.Account, c.Profile)
		}
	}
	s.run(0, "repair", "prod", "--yes", "-o", "json").prints(`"account": "111122223333"`)
	s.run(0, "replay", fixture(t, "delete-access-entry"), "-o", "json").prints(`"account": "111122223333"`)
}
