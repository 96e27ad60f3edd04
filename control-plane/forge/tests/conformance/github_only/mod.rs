//! What is particular to GitHub.

mod app;
mod checks;
mod contract;
mod limits;
mod merging;
mod reviews;

use longshore_forge::github::endpoints;

#[test]
fn the_api_has_a_host_of_its_own_except_on_enterprise_server() {
    for (site, rest, graphql) in [
        ("https://github.com", "https://api.github.com/", "https://api.github.com/graphql"),
        ("https://WWW.GitHub.com/", "https://api.github.com/", "https://api.github.com/graphql"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com/", "https://api.acme.ghe.com/graphql"),
        (
            "https://github.com.test:8443/",
            "https://github.com.test:8443/api/v3",
            "https://github.com.test:8443/api/graphql",
        ),
    ] {
        let found = endpoints(&site.parse().unwrap());
        assert_eq!((found.0.as_str(), found.1.as_str()), (rest, graphql));
    }
}
