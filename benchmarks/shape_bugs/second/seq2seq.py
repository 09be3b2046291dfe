"""GRU encoder and decoder with additive attention, trained with teacher forcing."""

import random

import torch
import torch.nn as nn
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int

PAD_IDX = 0


class Encoder(nn.Module):
    def __init__(self, input_dim, emb_dim, enc_hid_dim, dec_hid_dim, dropout=0.1):
        super().__init__()
        self.embedding = nn.Embedding(input_dim, emb_dim, padding_idx=PAD_IDX)
        self.rnn = nn.GRU(emb_dim, enc_hid_dim, bidirectional=True)
        self.fc = nn.Linear(enc_hid_dim * 2, dec_hid_dim)
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, src: Int[torch.Tensor, "src_len batch"]
    ) -> tuple[Float[torch.Tensor, "src_len batch enc"], Float[torch.Tensor, "batch dec"]]:
        outputs, hidden = self.rnn(self.dropout(self.embedding(src)))
        hidden = torch.cat((hidden[-2, :, :], hidden[-1, :, :]), dim=1)
        return outputs, torch.tanh(self.fc(hidden))


class Attention(nn.Module):
    def __init__(self, enc_hid_dim, dec_hid_dim):
        super().__init__()
        self.attn = nn.Linear((enc_hid_dim * 2) + dec_hid_dim, dec_hid_dim)
        self.v = nn.Linear(dec_hid_dim, 1, bias=False)

    def forward(
        self,
        hidden: Float[torch.Tensor, "batch dec"],
        encoder_outputs: Float[torch.Tensor, "src_len batch enc"],
        mask: Bool[torch.Tensor, "batch src_len"],
    ) -> Float[torch.Tensor, "batch src_len"]:
        src_len = encoder_outputs.shape[0]
        hidden = hidden.unsqueeze(1).repeat(1, src_len, 1)
        keys = encoder_outputs.permute(1, 0, 2)
        energy = torch.tanh(self.attn(torch.cat((hidden, keys), dim=2)))
        attention = self.v(energy).squeeze(2)
        return F.softmax(attention.masked_fill(mask == 0, -1e10), dim=1)


class Decoder(nn.Module):
    def __init__(self, output_dim, emb_dim, enc_hid_dim, dec_hid_dim, attention):
        super().__init__()
        self.output_dim = output_dim
        self.attention = attention
        self.embedding = nn.Embedding(output_dim, emb_dim)
        self.rnn = nn.GRU((enc_hid_dim * 2) + emb_dim, dec_hid_dim)
        self.fc_out = nn.Linear((enc_hid_dim * 2) + dec_hid_dim + emb_dim, output_dim)

    def forward(self, token, hidden, encoder_outputs, mask):
        embedded = self.embedding(token.unsqueeze(0))
        a = self.attention(hidden, encoder_outputs, mask).unsqueeze(1)
        weighted = torch.bmm(a, encoder_outputs.transpose(0, 1)).permute(1, 0, 2)
        rnn_input = torch.cat((embedded, weighted), dim=2)
        output, hidden = self.rnn(rnn_input, hidden.unsqueeze(0))
        features = [t.squeeze(0) for t in (output, weighted, embedded)]
        return self.fc_out(torch.cat(features, dim=1)), hidden.squeeze(0)


class Seq2Seq(nn.Module):
    def __init__(self, encoder: Encoder, decoder: Decoder):
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder

    def forward(
        self,
        src: Int[torch.Tensor, "src_len batch"],
        trg: Int[torch.Tensor, "trg_len batch"],
        teacher_forcing_ratio: float = 0.5,
    ) -> Float[torch.Tensor, "trg_len batch vocab"]:
        trg_len, batch_size = trg.shape
        outputs = torch.zeros(trg_len, batch_size, self.decoder.output_dim).to(src.device)
        encoder_outputs, hidden = self.encoder(src)
        mask = (src != PAD_IDX).permute(1, 0)
        token = trg[0, :]
        for t in range(1, trg_len):
            output, hidden = self.decoder(token, hidden, encoder_outputs, mask)
            outputs[t] = output
            teacher_force = random.random() < teacher_forcing_ratio
            token = trg[t] if teacher_force else output.argmax(1)
        return outputs


def train_step(model, optimizer, criterion, src, trg, clip=1.0):
    model.train()
    optimizer.zero_grad()
    output = model(src, trg)
    output = output[1:].view(-1, output.shape[-1])
    loss = criterion(output, trg[1:].view(-1))
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), clip)
    optimizer.step()
    return loss.item()


def main() -> None:
    attn = Attention(11, 14)
    model = Seq2Seq(Encoder(31, 8, 11, 14), Decoder(37, 9, 11, 14, attn))
    optimizer = torch.optim.Adam(model.parameters())
    criterion = nn.CrossEntropyLoss(ignore_index=PAD_IDX)
    src = torch.randint(1, 31, (7, 3))
    trg = torch.randint(1, 37, (5, 3))
    for epoch in range(2):
        print(f"epoch {epoch}: {train_step(model, optimizer, criterion, src, trg):.3f}")


if __name__ == "__main__":
    main()
