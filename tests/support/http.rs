//! Raw HTTP, for the admin listener.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use super::PATIENCE;

#[derive(Debug)]
pub struct Answer {
    pub code: u16,
    pub head: String,
    pub body: String,
}

pub fn get(addr: SocketAddr, path: &str) -> Answer {
    exchange(&connect(addr), &request(addr, path))
}

/// Sends no header but these.
pub fn get_with(addr: SocketAddr, path: &str, headers: &[&str]) -> Answer {
    exchange(&connect(addr), &request_with(path, headers))
}

pub fn connect(addr: SocketAddr) -> TcpStream {
    let socket = TcpStream::connect_timeout(&addr, PATIENCE).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket
}

pub fn exchange(mut socket: &TcpStream, request: &str) -> Answer {
    // A refusal may come, and a reset after it, before all is written.
    let _ = socket.write_all(request.as_bytes());
    let mut answer = Vec::new();
    let _ = socket.read_to_end(&mut answer);
    let answer = String::from_utf8(answer).unwrap();
    let (head, body) = answer.split_once("\r\n\r\n").expect("no answer came");
    Answer { code: status_code(head.as_bytes()).unwrap(), head: head.to_owned(), body: body.to_owned() }
}

pub fn request(addr: SocketAddr, path: &str) -> String {
    request_with(path, &[&format!("Host: {addr}")])
}

pub fn status_code(answer: &[u8]) -> Option<u16> {
    str::from_utf8(answer.get(9..12)?).ok()?.parse().ok()
}

fn request_with(path: &str, headers: &[&str]) -> String {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    format!("GET {path} HTTP/1.1\r\n{headers}\r\n")
}
