use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::support::{Proxy, Service, program};

fn run(service: &Service, script: &str) -> Command {
    let mut command = program();
    command.args(["run", "--agent", "OwlBot/2.0", "--purpose", "search", "--", "sh", "-c", script]);
    command.env("ROBOTSD_URL", &service.url);
    command
}

#[tokio::test]
async fn the_command_gets_the_proxy_and_the_authority_and_nothing_is_left_behind() {
    let secret = "s/s@s:s%ssssssss";
    let proxy = Proxy::start(&[("api_keys", &format!("fleet:crawler:{secret}"))]).await;
    let folder = tempfile::tempdir().unwrap();
    let script =
        r#"echo "$https_proxy ${no_proxy-unset}"; cat "$SSL_CERT_FILE"; echo "$JAVA_TOOL_OPTIONS" >&2; exit 7"#;
    let mut command = run(&proxy.service, script);
    command.env("TMPDIR", folder.path()).env("no_proxy", "*").env("JAVA_TOOL_OPTIONS", "-Xmx1g");
    assert!(String::from_utf8(command.output().unwrap().stderr).unwrap().contains("set ROBOTSD_API_KEY"));

    let output = command.env("ROBOTSD_API_KEY", secret).output().unwrap();
    assert_eq!(output.status.code(), Some(7));
    let url = format!("http://owlbot+search:s%2Fs%40s%3As%25ssssssss@{}", proxy.address);
    assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("{url} unset\n{}", proxy.certificate_pem));
    let java_options = String::from_utf8(output.stderr).unwrap();
    assert!(java_options.starts_with("-Xmx1g -D") && !java_options.contains("ssssssss"), "{java_options}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn signals_reach_the_command_and_its_end_is_reported_as_a_shell_would() {
    let proxy = Proxy::start(&[]).await;
    for (signal, code) in [("USR1", 42), ("TERM", 128 + 15)] {
        let script = "trap 'exit 42' USR1; echo ready; for _ in $(seq 600); do sleep 0.1; done";
        let mut child = run(&proxy.service, script).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(code));
    }
    let mut missing = program();
    missing.args(["run", "--agent", "OwlBot", "--service", &proxy.service.url, "no-such-command"]);
    assert_eq!(missing.output().unwrap().status.code(), Some(127));
}

#[tokio::test]
async fn with_the_proxy_off_nothing_runs_and_the_message_names_the_setting() {
    let service = Service::start(&[]).await;
    let output = run(&service, "echo ran").output().unwrap();
    assert!(output.status.code() == Some(2) && output.stdout.is_empty());
    assert!(String::from_utf8(output.stderr).unwrap().contains("ROBOTSD_PROXY_LISTEN"));
    service.get("/proxy-ca.pem", &[]).await.is_problem(404, "ROBOTSD_PROXY_LISTEN");
}
