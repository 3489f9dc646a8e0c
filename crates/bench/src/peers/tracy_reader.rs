//! Enough of Tracy's protocol to count the zones that this process has queued.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;
use std::{mem, process};

use anyhow::{Context, Result, bail, ensure};

/// The sizes and record types here hold for this version alone, and a client of any other refuses it.
const PROTOCOL: u32 = 83;
const WELCOME_BYTES: usize = 1170;
const PID_IN_WELCOME: usize = 48;
const MAX_FRAME_BYTES: usize = 256 << 10;
/// How far back into earlier frames LZ4 can refer.
const WINDOW_BYTES: usize = 64 << 10;

/// What was added to a zone while it was open.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Attached {
    pub values: u32,
    pub texts: u32,
}

enum Record {
    Text,
    Value,
    End,
    Colour,
    Other,
}

/// Counts the zones that end with exactly `expected` attached, up to the first zone that has a colour.
pub fn count_zones(address: SocketAddr, expected: Attached) -> Result<usize> {
    let mut client = connect(address)?;
    let (mut zones, mut attached, mut window) = (0, Attached::default(), Vec::new());
    loop {
        let frame = read_frame(&mut client, &mut window)?;
        let mut rest = frame.as_slice();
        while !rest.is_empty() {
            let (record, size) = first_record(rest)?;
            match record {
                Record::Text => attached.texts += 1,
                Record::Value => attached.values += 1,
                Record::End => zones += usize::from(mem::take(&mut attached) == expected),
                Record::Colour => return Ok(zones),
                Record::Other => {}
            }
            rest = rest.get(size..).context("a record of Tracy's is cut short")?;
        }
    }
}

fn connect(address: SocketAddr) -> Result<TcpStream> {
    let mut client = TcpStream::connect(address).with_context(|| format!("Tracy does not listen on {address}"))?;
    client.set_read_timeout(Some(Duration::from_secs(30)))?;
    client.write_all(b"TracyPrf")?;
    client.write_all(&PROTOCOL.to_le_bytes())?;
    ensure!(read(&mut client)? == [1], "Tracy refuses version {PROTOCOL} of its protocol");
    let welcome: [u8; WELCOME_BYTES] = read(&mut client)?;
    let pid = u64::from(process::id()).to_le_bytes();
    ensure!(welcome[PID_IN_WELCOME..].starts_with(&pid), "another process listens on {address}");
    Ok(client)
}

fn read<const N: usize>(client: &mut TcpStream) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    client.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn read_frame(client: &mut TcpStream, window: &mut Vec<u8>) -> Result<Vec<u8>> {
    let mut packed = vec![0; u32::from_le_bytes(read(client)?) as usize];
    client.read_exact(&mut packed)?;
    let frame = lz4_flex::block::decompress_with_dict(&packed, MAX_FRAME_BYTES, window)?;
    window.extend(&frame);
    window.drain(..window.len().saturating_sub(WINDOW_BYTES));
    Ok(frame)
}

/// The kind and size of a record, whose first byte is a `QueueType` of Tracy's `TracyQueue.hpp`.
fn first_record(bytes: &[u8]) -> Result<(Record, usize)> {
    Ok(match *bytes {
        [0, ..] => (Record::Text, 1),
        [82, ..] => (Record::Value, 9),
        [81, ..] => (Record::Colour, 4),
        // A zone's end and its beginning each come in three widths of time.
        [25, ..] => (Record::End, 9),
        [26, ..] => (Record::End, 5),
        [27, ..] => (Record::End, 3),
        [19, ..] => (Record::Other, 17),
        [20, ..] => (Record::Other, 13),
        [21, ..] => (Record::Other, 11),
        // A source location made at run time comes just before the zone that begins with it.
        [122, _, _, _, _, _, _, _, _, low, high, ..] => {
            (Record::Other, 11 + usize::from(u16::from_le_bytes([low, high])))
        }
        [7, ..] => (Record::Other, 9),
        // A short string comes just before the record that uses it.
        [114, length, ..] => (Record::Other, 2 + usize::from(length)),
        // Unasked, the client logs messages, names the sending thread and reports the machine's load and power.
        [2, ..] => (Record::Other, 10),
        [75, ..] => (Record::Other, 5),
        [97, ..] => (Record::Other, 13),
        [98, ..] => (Record::Other, 25),
        _ => bail!("Tracy sent a record of the unknown type {:?}", bytes.first()),
    })
}
